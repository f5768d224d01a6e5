"""A text that the encoder cannot read gets no answer, and one bad row stops no other."""

import json
from pathlib import Path

import pytest
import transformers

import fieldmark
from tests.standins import FAQ_HEADER, RIGHT, intent_rows, qa_rows, write_csv

UNREADABLE = ["ร้านเปิดกี่โมง", "សួស្តី", "👍", "👍!", "owl 営業時間は何時ですか", "\u200b"]


def test_an_unreadable_question_gets_no_answer_even_if_such_a_row_is_stored(cli, tiny_faq):
    train = write_csv(Path("faq.csv"), [["🙏", "thanks", "Glad to help."], *intent_rows()], FAQ_HEADER)
    assert "cannot read 1 of 81 questions" in cli("run", *tiny_faq, f"data.train={train}", "--out", "run").err
    for folder in ("run", fieldmark.export("run", "export")):
        *failed, read = fieldmark.load(folder).ask([*UNREADABLE, "owl owl owl " + "🦉" * 20], threshold=0)
        assert {(each["no_answer"], each["answer"], each["score"]) for each in failed} == {(True, None, 0)}
        assert (read["label"], "error" in read) == ("about_owl", False)
    assert "cannot read" in cli("ask", "run", "👎").out


def test_an_unreadable_file_is_refused_with_an_encoder_that_reads_it(cli, tiny_faq, tiny, encoder, faq_run):
    faq = write_csv(Path("faq.csv"), [(text, f"Answer {text}") for text in UNREADABLE[:3]], ("question", "answer"))
    pairs = write_csv(Path("qa.csv"), [(f"{UNREADABLE[0] * 2} {q.split()[-1]}", a, label) for q, a, label in qa_rows()])
    for line in (
        ["run", *tiny_faq, f"data.train={faq}"],
        ["run", *tiny, f"data.train={pairs}"],
        ["ask", faq, "owl", "--encoder", encoder],
        ["audit", faq, "--encoder", encoder],
        ["teach", faq_run, faq, "--out", "taught"],
    ):
        assert "paraphrase-multilingual" in cli(*line, fails=True).err


def test_a_file_in_a_script_that_the_encoder_only_spells_is_refused(encoder):
    """Like an English BERT, it has the Cyrillic letters. With the words too, it reads the file."""
    rows = [("сова гнездо", "Да."), ("лебедь озеро", "Нет.")]
    letters = sorted({letter for question, _ in rows for letter in question} - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    for name, words in {"letters": [], "words": ["сова", "гнездо", "лебедь", "озеро"]}.items():
        config = transformers.AutoConfig.from_pretrained(encoder, vocab_size=len(pieces + words), architectures=None)
        transformers.BertModel(config).save_pretrained(name)
        transformers.BertTokenizer(vocab={word: i for i, word in enumerate(pieces + words)}).save_pretrained(name)
    with pytest.raises(fieldmark.InputError, match="paraphrase-multilingual"):
        fieldmark.load_table(rows, encoder="./letters")
    assert fieldmark.load_table(rows, encoder="./words").ask("сова гнездо")["answer"] == "Да."


def test_an_unreadable_candidate_is_ranked_last(trained):
    ranked = fieldmark.load(trained).rank("owl red", ["👍", f"กรุงเทพมหานคร ({RIGHT})", "hardly moor"])
    assert [("error" in record, record["score"] > 0) for record in ranked] == [(False, True)] * 2 + [(True, False)]


@pytest.mark.parametrize("bad", ["", " ", None, "owl " * 30_000], ids=["empty", "space", "null", "long"])
def test_a_bad_message_in_a_log_has_an_error_of_its_own(cli, faq_run, bad):
    messages = ["owl owl owl red", bad, "wren wren wren red"]
    Path("log.jsonl").write_text("".join(json.dumps({"message": text}) + "\n" for text in messages))
    records = cli("ask", faq_run, "log.jsonl", "--json").records
    assert [(each["row"], each["label"]) for each in records] == [(1, "about_owl"), (2, None), (3, "about_wren")]
    assert "the question" in records[1]["error"]
