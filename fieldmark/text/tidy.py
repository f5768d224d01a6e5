"""Tokenised corpora and search queries, put back into the prose that encoders were trained on."""

import re

BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"`` ?| ?''", '"'),
        # TrecQA masks numbers as <num>. Put in a year where a date is likely, and a small number elsewhere.
        (r"(?i)(\b(?:in|since|until) |[a-z.] <num> , )<num>", r"\g<1>1985"),
        (r"<num>", "25"),
        (r" (?=(?:[,.;:?!%)\]}]+|n't|'(?:s|re|ve|ll|d|m))(?:[\s\"]|$))", ""),
        (r"(?<=[(\[{$]) ", ""),
    )
]


def tidy_text(text: str) -> str:
    """Undo Penn Treebank tokenisation. Ordinary prose stays as it is."""
    for token, bracket in BRACKETS.items():
        text = text.replace(token, bracket)
    for pattern, replacement in REPAIRS:
        text = pattern.sub(replacement, text)
    return text


def tidy_question(question: str) -> str:
    """As `tidy_text`, with one capital to begin and a question mark to end."""
    question = tidy_text(question)
    question = question.capitalize() if question.isupper() else question[:1].upper() + question[1:]
    return f"{question}?" if question[-1:].isalnum() else question
