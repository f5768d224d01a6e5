"""The files that a bot's owner has: Rasa's, Dialogflow's, lists of questions, tickets and articles."""

import json
import shutil
from pathlib import Path

import pytest
import transformers

import fieldmark
from fieldmark.faq.tables import read_entries
from tests.standins import FAQ_HEADER, TOPICS, intent_rows, write_csv

NLU = """
nlu:
- intent: yes
  examples: |
    - owl owl [owl](bird)
    - [owl]{"entity": "bird"} nest
- synonym: owl
  examples: |
    - hooter
- intent: faq/wren
  examples:
  - text: wren wren
- intent: out_of_scope/other
  examples: |
    - gull
"""
RESPONSES = "responses:\n  utter_faq/wren:\n  - image: wren.png\n  - text: Small.\n  - text: Tiny.\n"
EXPECTED = [("owl owl owl", "yes", "yes"), ("owl nest", "yes", "yes"), ("wren wren", "faq/wren", "Small.")]
OUTSIDE = ("gull", "out_of_scope", "out_of_scope")


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def read(source, **columns):
    return [(entry.question, entry.label, entry.answer) for entry in read_entries(source, columns)]


def test_rasa(cli, tiny_faq, encoder):
    write("bot/data/nlu.yml", NLU), write("bot/domain.yml", RESPONSES), write("bot/tests/nlu.yml", NLU)
    assert read("bot") == [*EXPECTED, OUTSIDE]
    assert "Small." in cli("ask", "bot", "wren wren", "--encoder", encoder).out
    assert "label" in cli("audit", "bot", "--encoder", encoder).out
    assert {"overlap" in own for own in cli("audit", "bot", "--encoder", encoder, "--json").records} == {True}
    cli("run", *tiny_faq, "data.train=[bot/data/nlu.yml,bot/domain.yml]", "--out", "run")
    assert fieldmark.load("run").ask("wren wren")["answer"] == "Small."


def test_dialogflow():
    write("agent/agent.json", {"language": "en"})
    speech = [{"lang": "de", "speech": "Klein."}, {"lang": "en", "speech": ["Small.", "Tiny."]}]
    intents = {
        "a": ({"name": "yes"}, [["owl ", "owl owl"], ["owl nest"]]),
        "b": ({"name": "faq/wren", "responses": [{"messages": speech}]}, [["wren wren"]]),
        "c": ({"name": "follow-up", "contexts": ["b"]}, [["sure"]]),
        "d": ({"name": "Fallback", "fallbackIntent": True}, [["gull"]]),
    }
    for name, (intent, examples) in intents.items():
        write(f"agent/intents/{name}.json", intent)
        write(
            f"agent/intents/{name}_usersays_en.json", [{"data": [{"text": text} for text in own]} for own in examples]
        )
        write(f"agent/intents/{name}_usersays_de.json", [{"data": [{"text": "Eule"}]}])
    assert read("agent") == read(shutil.make_archive("export", "zip", "agent")) == [*EXPECTED, OUTSIDE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("nlu: [", "not valid YAML"), ("nlu: 3", "no intent"), ("- a", "not laid out"), ("[" * 5000, "not valid YAML")],
    ids=range(4),
)
def test_other_yaml_is_refused(cli, content, cause):
    assert cause in cli("ask", write("nlu.yml", content), "owl", fails=True).err


def test_lists_of_questions():
    intents = [{"tag": "owl", "patterns": ["a", "b"], "responses": ["Hoot.", "Hoo."]}, {"tag": "none", "patterns": []}]
    assert read(write("intents.json", {"intents": intents, "version": 2})) == [
        ("a", "owl", "Hoot."),
        ("b", "owl", "Hoot."),
    ]


def test_several_columns_make_the_text():
    table = write_csv(
        Path("t.csv"), [["a", "b", "c", "owl"], ["", "d", "e", "wren"]], ("Subject", "Body", "x+y", "label")
    )
    for named, texts in (
        (None, ["a\n\nb", "d"]),
        ("body+subject", ["b\n\na", "d"]),
        ("x+y", ["c", "e"]),
        (["Body"], ["b", "d"]),
    ):
        assert [row[0] for row in read(table, question=named)] == texts
    with pytest.raises(fieldmark.InputError, match="no column 'bod'"):
        read(table, question="subject+bod")


def test_an_article_comes_back_as_text_with_its_link(cli, tiny_faq):
    body = '<p>Go to the <a href="https://example.org/hide">hide</a> &amp; <b>wait</b>.</p><script>x()</script>'
    articles = [
        {"title": f"{own} {own}", "body": f"{body}{own}", "url": f"/{own}", "draft": own == TOPICS[2]}
        for own in TOPICS[:3]
    ]
    cli("run", *tiny_faq, f"data.train={write('help.json', {'articles': articles, 'count': 3})}", "--out", "run")
    cli("rows", "run", "--out", "rows.csv")
    assert [entry.details["url"] for entry in read_entries("rows.csv")] == [f"/{own}" for own in TOPICS[:2]]
    model = fieldmark.load(fieldmark.export("run", "export"))
    record = model.ask(f"{TOPICS[1]} {TOPICS[1]}")
    assert record["answer"] == f"Go to the [hide](https://example.org/hide) & wait.\n\n{TOPICS[1]}"
    assert f"url: /{TOPICS[1]}" in cli("ask", "run", record["question"]).out
    model.teach([{"question": record["question"], "answer": record["answer"], "url": "/moved", "customer": "Bo"}])
    assert model.ask(record["question"])["details"].items() >= {"url": "/moved"}.items()
    assert "Bo" not in json.dumps(model.ask(record["question"]))


def test_a_column_about_the_customers_is_not_kept(encoder):
    rows = [
        [*row, f"/{row[1]}", f"customer{number}", "rude" * (not number)] for number, row in enumerate(intent_rows())
    ]
    log = write_csv(Path("log.csv"), [("owl", "Hi Bo.", "Bo"), ("wren", "Hi Al.", "Al")], ("message", "reply", "name"))
    assert "details" not in fieldmark.load_table(log, encoder=str(encoder)).ask("owl")
    model = fieldmark.load_table(
        write_csv(Path("t.csv"), rows, (*FAQ_HEADER, "url", "from", "note")), encoder=str(encoder)
    )
    assert model.ask("owl owl owl")["details"] == {"url": "/about_owl"}


def test_a_file_in_another_language_gets_the_other_encoder(cli, tiny_faq, encoder, monkeypatch):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "сова", "гнездо", "лебедь", "озеро"]
    transformers.BertModel(transformers.AutoConfig.from_pretrained(encoder, architectures=None)).save_pretrained(
        "other"
    )
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained("other")
    faq = write_csv(Path("faq.csv"), [("сова гнездо", "Да."), ("лебедь озеро", "Нет.")], ("question", "answer"))
    line = ["run", *tiny_faq, f"data.train={faq}", "other_languages=./other", "--out", "run"]
    assert "cannot read" in cli(*line, fails=True).err  # an encoder that was asked for is never replaced
    monkeypatch.setattr("fieldmark.encoders.text_encoder.english_encoder", lambda: str(encoder))
    assert "./other is used" in cli(*line, "--overwrite").err
    assert fieldmark.load(fieldmark.export("run", "export")).ask("лебедь озеро")["answer"] == "Нет."


def test_answers_that_stray_count_for_little(encoder):
    """Each answer speaks of the next bird, and is nearer to that one's queries than its question is."""
    birds = TOPICS[:6]
    faq = [
        (f"{own} {own} {own} nest", f"{other} {other} {other} song")
        for own, other in zip(birds, birds[1:] + birds[:1], strict=True)
    ]
    records = fieldmark.load_table(faq, encoder=str(encoder)).ask([f"{own} {own} {own} dusk" for own in birds])
    assert [record["answer"] for record in records] == [answer for _, answer in faq]
