"""Reading a label, and noticing a column of labels that goes by none of the usual names."""

from collections.abc import Mapping, Sequence

from fieldmark.io.tables.roles import plain_name

OPPOSITES = (
    *(("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"), ("right", "wrong"), ("correct", "incorrect")),
    *(("relevant", "irrelevant"), ("good", "bad"), ("positive", "negative"), ("pos", "neg")),
    *(("accepted", "rejected"), ("pass", "fail"), ("✓", "✗")),
)
LABELS = {word: label for words in OPPOSITES for word, label in zip(words, (1, 0), strict=True)}
ASNQ_LABELS = {"1": 0, "2": 0, "3": 0, "4": 1}
JUDGEMENTS = ("verdict", "judgement", "judgment", "grade", "correctness", "isright", "valid", "isvalid", "accepted")


def parse_label(text: str, labels: Mapping[str, int] = LABELS) -> int | None:
    """0 or 1, or None if `text` is no label. `1.0`, `1,0` and `1E+00` are how programs write 1."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return labels.get(text.casefold().rstrip("."))
    return labels.get(str(int(number))) if number.is_integer() else None


def likely_label(rows: Sequence[Mapping[str, str]]) -> str | None:
    """A column that holds both labels and little else, or that is named like a judgement and has a few values."""
    for column, values in _values(rows).items():
        labels = {parse_label(value) for value in values}
        others = [value for value in values if parse_label(value) is None]
        is_numbered = any(value.isdecimal() for value in others)  # 0, 1, 2, … may count anything
        if labels >= {0, 1} and len(others) <= 1 and not is_numbered:
            return column
        if plain_name(column) in JUDGEMENTS and 2 <= len(values) <= 5:
            return column
    return None


def _values(rows: Sequence[Mapping[str, str]]) -> dict[str, set[str]]:
    """Each column's different values, less the empty one."""
    return {column: {row[column].casefold() for row in rows} - {""} for column in (rows[0] if rows else ())}
