from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.io.tables.text import decode
from tests.standins import FAQ_HEADER, intent_rows, qa_rows

LONG_AND_PLAIN = "".join(f"{question},{answer},{label}\n" for question, answer, label in qa_rows()) * 40


def table(answer):
    return f"question,answer,label\nWhat does the sign say?,{answer},1\nWhat does the sign say?,Nothing.,0\n"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("cp1252", table(f"It says {words} in red.")) for words in ("“CAFÉ”", "« café »", "„Spaß“", "£5", "½ cup")),
        pytest.param("cp1252", LONG_AND_PLAIN + "Where?,In Zürich.,1\n", id="a late accent"),
        ("cp1250", table("Łódź leży w środkowej Polsce, między Warszawą a Wrocławiem.")),
        ("cp1251", table("Здесь нельзя кормить уток.")),
        ("cp1257", table("Čia negalima šerti ančių ir žąsų, nes jos būna alkanos.")),
        ("koi8-r", table("Здесь нельзя кормить уток.")),
        ("euc_jis_2004", table("ここで鳥に餌をあげないでください。")),
        ("cp932", table("ここで鳥に餌をあげないでください。")),
        ("mac-roman", table("It’s the café of Señor Ruiz in Zürich.")),
    ],
)
def test_a_code_page_is_found_and_named(logged, encoding, text):
    assert decode(text.encode(encoding), "mine.csv") == text
    assert f"mine.csv is not Unicode, and is read as {encoding}." in logged.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "text",
    ["q,a\né,1\n", "q,a\n日本,語\n", table("C++AGE-1 +ZeVnLIqe- ~{<:~}"), table('<meta charset="iso-8859-1"> é'), ""],
)
def test_unicode_is_read_without_a_word(logged, encoding, text):
    assert decode(text.encode(encoding), "mine.csv") == text
    assert not logged.text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_utf8_is_read_back(text):
    assert decode(text.encode(), "mine.csv") == text


def test_a_named_encoding_replaces_the_guess_and_leaves_unicode_alone(logged, monkeypatch):
    monkeypatch.setenv("FIELDMARK_ENCODING", "cp850")
    assert [decode(table("Zürich").encode(encoding), "f") for encoding in ("cp850", "utf-8")] == [table("Zürich")] * 2
    assert not logged.text


def test_the_flag_holds_for_its_command_only(cli):
    Path("mine.yaml").write_bytes("base: demo\ndescription: Zürich\n".encode("cp850"))
    assert "Zürich" in cli("show", "mine.yaml", "--encoding", "cp850").out
    assert "--encoding" in cli("show", "mine.yaml").err
    assert "line 2: this is not utf-8" in cli("show", "mine.yaml", "--encoding", "utf-8", fails=True).err
    assert "Unknown encoding 'polish'" in cli("show", "mine.yaml", "--encoding", "polish", fails=True).err


def test_a_run_keeps_the_encoding_that_was_named(cli, tiny_faq):
    rows = [FAQ_HEADER, *intent_rows(), ("swan dusk", "city", "Zürich")]
    Path("faq.csv").write_bytes("".join(",".join(row) + "\n" for row in rows).encode("cp850"))
    cli("run", *tiny_faq, "data.train=faq.csv", "--encoding", "cp850", "--out", "first")
    cli("run", *tiny_faq, "data.train=faq.csv", "--out", "first", "--resume")
    cli("run", "first/config.yaml", "--out", "again")
    assert cli("ask", "again", "swan dusk", "--json").records[0]["answer"] == "Zürich"
