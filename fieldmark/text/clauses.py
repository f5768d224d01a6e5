"""Cutting a message into clauses, less the frame of an e-mail, and telling a clause that declines something."""

import re
from typing import NamedTuple

SENTENCE_END = r"(?<=[.!?…])\s+|(?<=[!?])(?=[^\W\d])|(?<=[a-z]{2}\.)(?=[A-Z][a-z ])|(?<=[。！？])\s*|\s*\n\s*"
LINK = r"(?:and|but|also|plus|then|as well as|additionally|secondly|besides|btw|by the way|oh|&)"
BREAK = re.compile(
    rf"(?P<sentence>{SENTENCE_END})(?i:{LINK}[,:]? +){{0,3}}"
    rf"|(?:[,;:] +|[，、；] *| [-–—|]+ )(?i:{LINK}[,:]? +){{0,3}}"
    rf"| (?i:{LINK}[,:]? +){{1,3}}"
)
WRAPPED = re.compile(r"(?<=[a-z,])\n(?=[a-z])")  # a line that goes on in the next one
LONGEST_SIGNATURE = 30  # clauses
LONG_LINE = 50  # characters; a shorter one was not wrapped

QUOTED = re.compile(r"^(?:>|On .{6,200} wrote: *$|-+ ?Original Message ?-+|-- ?$|Sent from \w+)", re.M | re.I)
SALUTATION = re.compile(
    r"(?:(?:hi|hello|hey|hiya|greetings|good (?:morning|afternoon|evening|day))(?: there| all| team| again)?"
    r"|to whom it may concern|dear(?: [\w/.]+){1,4})",
    re.I,
)
ADDRESSEE = re.compile(r"(?: [\w/.]+){0,3} *(?:,|\n)\s*|[ !.:-]+")
SIGN_OFF = re.compile(
    r"(?:(?:with )?(?:kind|kindest|best|warm|warmest|many|all the) )?"
    r"(?:regards|wishes|best|thanks|thank you|thx|cheers|sincerely|warmly|respectfully|yours(?: \w+)?)"
    r"(?: (?:so much|a lot|very much|again|in advance))?[.,!]*",
    re.I,
)

_NOT = r"(?:do ?n['’]?t|do not|does ?n['’]?t|does not|did ?n['’]?t|did not)"
_REALLY = r"(?:(?:really|actually|even|ever|currently|just|at all) )?"
_WISH = r"(?:wanna|wish|require|planning|(?:want|need|intend|plan|ask|request)(?:ed|ing)?)"
_STATE = r"(?:know|understand|see|have|get|recogni[sz]e|remember|recall|think|like|believe|seem|work|feel|mind|worry)\b"
_AIMING = r"(?:trying|looking|going to|gonna|interested|here to|calling|ready|necessary)"
# Each match is what to take out so that the clause asks for the thing. What cannot be done, or has not happened, is
# a request, and is no match.
DECLINING = re.compile(
    "|".join(
        [
            rf"(?:^|(?<=please )|(?<=pls )|(?<=kindly )|(?<=just )|(?<=so )|(?<=actually )|(?<=you ))"
            rf"(?:do ?n['’]?t|do not|never)(?: ever| you dare| bother(?: to)?)? (?!{_STATE})(?!(?:i|you|we|they)\b)",
            rf"\b(?:{_NOT}|never|no longer|won['’]?t|will not) {_REALLY}(?={_WISH}\b)",
            rf"\bnot {_REALLY}(?=(?:{_WISH}|{_AIMING})\b)",
            r"\b(?:(?<=rather )|(?<=prefer )|(?<=decided )|(?<=chosen )|(?<=please )|(?<=better ))(?:you )?"
            r"(?:not|didn['’]?t|against) ",
            r"\b(?:would ?n['’]?t|would not) (?=like|want)",
            r"\byou (?:should|must|need) ?n[o'’]?t |\byou do ?n[o'’]?t have to ",
            r"\b(?:there(?: is|['’]s) |i have )?no (?:need|reason|plans?|intention|wish|desire|interest) "
            r"(?:for you to|to|for|of|in) ",
            r"\b(?:never ?mind|forget about|refrain from|hold off on|under no circumstances) (?=\w)",
        ]
    ),
    re.I,
)


class Clause(NamedTuple):
    start: int
    end: int
    sentence: int  # its number


def clauses_of(message: str) -> list[Clause]:
    """Those of its body: a salutation, a sign-off with its signature, and a quoted earlier mail are left out."""
    start, end = _body(message)
    text = WRAPPED.sub(lambda match: " " if _is_wrapped(message, match.start()) else "\n", message)
    found, sentence = [], 0
    for cut in [*BREAK.finditer(text, start, end), None]:
        piece = text[start : cut.start() if cut else end]
        if any(map(str.isalnum, piece)):
            found.append(Clause(start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip()), sentence))
        if cut:
            start, sentence = cut.end(), sentence + (cut["sentence"] is not None)
    for place in range(1, len(found)):
        if SIGN_OFF.fullmatch(text, *found[place][:2]):
            rest = [text[clause.start : clause.end] for clause in found[place + 1 : place + LONGEST_SIGNATURE]]
            if _is_signature(rest, is_on_its_own_line="\n" in text[found[place].end : found[place].end + 3]):
                return found[:place]
    return found


def affirmed(clause: str) -> str | None:
    """If it declines something, as "please don't cancel it" does, the clause that asks for that thing."""
    return without if (without := DECLINING.sub("", clause, count=1)) != clause and without.strip() else None


def _body(message: str) -> tuple[int, int]:
    start, end = len(message) - len(message.lstrip()), len(message)
    if (greeting := SALUTATION.match(message, start)) and (name := ADDRESSEE.match(message, greeting.end())):
        is_question = re.search(r"\b(?:i|my|is|can|do|how|what|where|when|why)\b", message[start : name.end()], re.I)
        start = name.end() if not is_question else start if greeting[0].lower().startswith("dear") else greeting.end()
    if (quoted := QUOTED.search(message, start)) and message[start : quoted.start()].strip():
        end = quoted.start()
    return start, end


def _is_wrapped(message: str, position: int) -> bool:
    return position >= LONG_LINE and "\n" not in message[position - LONG_LINE : position]


def _is_signature(clauses: list[str], *, is_on_its_own_line: bool) -> bool:
    """A name follows the sign-off. A question or a postscript after it belongs to the message."""
    if any(clause.endswith("?") or re.match(r"p\.?s\b", clause, re.I) for clause in clauses):
        return False
    name = clauses[0].split() if clauses else []
    return len(name) <= 4 and (is_on_its_own_line or len(name) == 1 or all(word[0].isupper() for word in name))
