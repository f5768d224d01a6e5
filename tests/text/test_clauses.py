import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.text.clauses import clauses_of
from fieldmark.text.declining import affirmed
from fieldmark.text.spelling import Speller


def texts(message):
    return [message[clause.start : clause.end] for clause in clauses_of(message)]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Is it 3.50 or 4,000? Also, where is it", ["Is it 3.50 or 4,000?", "where is it"]),
        ("book a seat and also send the map", ["book a seat", "send the map"]),
        ("Dear Dr. Wu,\r\n\r\nOpen the gate.\r\n\r\nBest wishes,\r\nA. N. Other\r\nWarden", ["Open the gate."]),
        ("Hi, open the gate. Cheers, Bo", ["open the gate."]),
        ("hi can I park, or not", ["can I park", "or not"]),
        ("Shut it.\n\nOn 3 May, Bo wrote:\n> Shall I open it?", ["Shut it."]),
        ("Open it. Thanks. Can I park there?", ["Open it.", "Thanks.", "Can I park there?"]),
        ("Open it. Thanks, now please lock the hide", ["Open it.", "Thanks", "now please lock the hide"]),
        ("Hi open gate, please", ["open gate", "please"]),
        ("Got it. Thanks.\nOpen the gate.\nBo", ["Got it.", "Thanks.", "Open the gate.", "Bo"]),
        ("On 3 May, Bo <b@example.org>\nwrote:\n> Open it?\n\nShut it.", ["Shut it."]),
        ("Shut it.\n____\nFrom: Bo\nSent: Monday\nSubject: Open it", ["Shut it."]),
        ("門を開けて。地図はどこ？", ["門を開けて。", "地図はどこ？"]),
    ],
)
def test_a_message_is_cut_into_the_clauses_of_its_body(message, expected):
    assert texts(message) == expected


@given(
    st.lists(st.sampled_from(["Hi", "thanks", " and ", ", ", ".", "?", "\n", " ", "owl", "> ", "Bo", "--"])).map(
        "".join
    )
)
def test_clauses_are_in_order_and_never_blank(message):
    edges = [edge for clause in clauses_of(message) for edge in clause[:2]]
    assert edges == sorted(edges) and all(text == text.strip() != "" for text in texts(message))


@pytest.mark.parametrize(
    "clause",
    [
        "please don’t book it",
        "Do not book it",
        "I no longer need to book it",
        "no need to book it",
        "I'd rather not book it",
    ],
)
def test_declining_is_told(clause):
    assert affirmed(clause).endswith("book it")


@pytest.mark.parametrize(
    "clause",
    [
        "I can't book it",
        "it has not come",
        "don't know how to book",
        "why don't you book it",
        "it did not work",
        "if you don't book it",
        "don't forget to book",
        "I don't want my seat anymore",
    ],
)
def test_a_complaint_declines_nothing(clause):
    assert affirmed(clause) is None


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("Wher is my parcle?", "where is my parcel?"),
        ("is my cart here", "is my cart here"),  # a word of its own
        ("is my car here", "is my card here"),  # but not between these two
        ("a parkng fine", "a parking fine"),  # only the encoder knows it
        ("I wont park, it didnt", "I won't park, it didn't"),
        ("I parked at Parkin", "I parked at Parkin"),
        ("parcle7 of a@parcle.org", "parcle7 of a@parcle.org"),
    ],
)
def test_typos_are_mended_and_other_words_are_not(typed, mended):
    speller = Speller(["where is my parcel", "is my card here"], lambda: ["car", "cart", "park", "parking", "fine"])
    assert speller(typed) == mended


def test_a_speller_that_builds_on_an_earlier_one_knows_exactly_its_own_rows():
    first = Speller(["where is my parcel"], list, ["lost luggage"])
    grown = Speller(["where is my parcel", "my voucher"], list, earlier=first)
    shrunk = Speller(["my voucher"], list, earlier=grown)
    mended = [speller("parcle vouhcer lugage") for speller in (first, grown, shrunk)]
    assert mended == ["parcel vouhcer luggage", "parcel voucher lugage", "parcle voucher lugage"]
