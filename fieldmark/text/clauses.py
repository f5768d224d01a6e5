"""Cutting a message into clauses, less the frame of an e-mail."""

import re
from typing import NamedTuple

SENTENCE_END = r"(?<=[.!?…])\s+|(?<=[!?])(?=[^\W\d])|(?<=[a-z]{2}\.)(?=[A-Z][a-z ])|(?<=[。！？])\s*|\n\s*"
LINK = r"(?:and|but|also|plus|then|so(?= (?:i|please|can|could|[a-z]+ (?:my|me|it|the))\b)|as well as|btw|oh|&)"
BREAK = re.compile(
    rf"(?P<sentence>{SENTENCE_END})(?i:{LINK}[,:]? +){{0,3}}"
    rf"|(?:[,;:] +|[，、；] *| [-–—|/]+ )(?i:{LINK}[,:]? +){{0,3}}"
    rf"| (?i:{LINK}[,:]? +){{1,3}}"
)
# Neither ends a clause: the break in a long line that goes on in the next, and the commas of "do not, ever, do that".
NO_BREAK = re.compile(r"(?<=[^\n]{50}[a-z,])\n(?=[a-z])|(?<=n't|not),[a-z ]{1,30},")

_WROTE = r"^On [^\n]{6,200}?\s?[^\n]{0,80}?wrote:[ \r]*$"
QUOTED = re.compile(
    rf"^>.*|{_WROTE}(?=\s*>)|^(?:Sent from|Get Outlook for)(?: [\w']+){{1,4}}[ .\r]*$"
    rf"|(?:{_WROTE}|^-+ ?Original Message|^From: .*\n(?:Sent|Date|To): )(?s:.*)",
    re.MULTILINE,
)
FORWARDED = re.compile("forwarded message", re.IGNORECASE)
GREETING = re.compile(r"\s*(?i:hi|hello|hey|hiya|greetings|dear|good (?:morning|afternoon|evening|day))\b(?![-'])")
_ADDRESSEE = r"(?:[A-Z][\w./'-]*|there|all|again|team|support|guys|folks|everyone|sir|or|madam)"
ADDRESSEE = re.compile(rf"(?: {_ADDRESSEE}){{1,4}} ?(?:[,!:\r\n]|$)|(?: there| all| team)?[ ,.!:\r\n-]")
SIGN_OFF = re.compile(
    r"(?:(?:with )?(?:kind|kindest|best|warm|warmest|many|all the) )?"
    r"(?:regards|wishes|best|thanks|thank you|thx|cheers|sincerely|warmly|respectfully|yours(?: \w+)?)"
    r"(?: (?:so much|a lot|very much|again|in advance))?[.,!]*",
    re.IGNORECASE,
)
LONGEST_SIGNATURE = 30  # clauses


class Clause(NamedTuple):
    start: int
    end: int
    sentence: int  # its number


def unquoted(message: str) -> str:
    """With spaces in the place of a quoted earlier mail, unless there is nothing else."""
    own = QUOTED.sub(lambda quoted: " " * len(quoted[0]), message)
    return own if any(map(str.isalnum, FORWARDED.sub("", own))) else message


def clauses_of(message: str) -> list[Clause]:
    """Those of its body: a salutation, a sign-off with its signature, and a quoted earlier mail are left out."""
    text = NO_BREAK.sub(lambda match: re.sub("[,\n]", " ", match[0]), unquoted(message))
    greeting = GREETING.match(text)
    start = name.end() if greeting and (name := ADDRESSEE.match(text, greeting.end())) else 0
    found, sentence = [], 0
    for cut in [*BREAK.finditer(text, start), None]:
        piece = text[start : cut.start() if cut else None]
        if any(map(str.isalnum, piece)):
            found.append(Clause(start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip()), sentence))
        if cut:
            start, sentence = cut.end(), sentence + (cut["sentence"] is not None)
    for place, (start, end, _) in enumerate(found):
        if SIGN_OFF.fullmatch(text, start, end):
            rest = [text[clause.start : clause.end] for clause in found[place + 1 : place + LONGEST_SIGNATURE]]
            if _is_signature(rest) and (place or (len(rest) == 1 and rest[0].istitle())):
                return found[: place or 1]
    return found


def _is_signature(clauses: list[str]) -> bool:
    """A name follows the sign-off. A question or a postscript after it belongs to the message."""
    if any(clause.endswith("?") or re.match(r"p\.?s\b", clause, re.IGNORECASE) for clause in clauses):
        return False
    name = clauses[0].split() if clauses else []
    return len(name) == 1 or (len(name) <= 4 and all(word[0].isupper() for word in name))
