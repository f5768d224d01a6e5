"""Telling a clause that may decline something, as "please don't cancel it" does, from one that complains."""

import re

_NOT = r"(?:n['’]?t| not)"
_REALLY = r"(?:(?:really|actually|even|ever|currently|just|at all|be) )?"
_WISH = r"(?:wanna|wish|require|mean(?= to)|planning|(?:want|need|intend|plan|ask|request)(?:ed|ing)?)\b"
_AIMING = r"(?:trying|looking|going to|gonna|interested|keen|here to|calling|ready|after)\b"
_STATE = r"(?:know|understand|see|have|get|recogni[sz]e|remember|recall|think|like|believe|seem|work|feel|mind|worry)\b"
_OPENERS = "".join(f"|(?<={word} )" for word in ("please", "pls", "kindly", "just", "actually", "you"))
_NEEDED = r"(?:needed|necessary|required|wanted)"

# Each match is what to take out, so that the clause asks for the thing. What cannot be done, or has not happened, is
# a request, and is no match.
CUES = (
    # orders
    rf"(?:^{_OPENERS})(?:do{_NOT}|never)(?:,[a-z ]{{1,30}},| under \w+ circumstances| ever| you dare| bother)?"
    rf" +(?!{_STATE}|(?:i|you|we)\b)",
    rf"\b(?:you (?:should|must|need){_NOT}|you do{_NOT} have to|under no circumstances(?: should| must)?(?: you)?) ",
    rf"\b(?:should|must|is|are){_NOT} (?=(?:to )?be \w+(?:ed|en)\b)",
    # wishes
    rf"\b(?:(?:do|does|did|wo|will){_NOT}|never|no longer) {_REALLY}(?={_WISH})",
    rf"(?<=\bi )(?:wo|will|shall){_NOT} ",
    rf"\bnot {_REALLY}(?={_WISH}|{_AIMING})",
    rf"\bwould{_NOT} (?=like|want)",
    rf"(?:(?<=rather )|(?<=prefer )|(?<=decided )|(?<=chosen )|(?<=please )|(?<=better ))"
    rf"(?:you )?(?:not|did{_NOT}|against) ",
    # what is not needed
    r"\b(?:there(?: is|['’]s) |i have )?no (?:need|reason|point|plans?|intention|wish|desire|interest) ",
    rf"^no (?=.*\b(?:{_NEEDED}|please|thanks|for me)\W*$)(?!(?:i|we|you|it|just|please|thanks?)\b)",
    rf"(?:{_NOT}| no longer)(?= {_NEEDED}\W*$)",
    # withdrawals
    r"\b(?:never ?mind|forget about|refrain from|hold off(?: on)?|stop trying to|do without|pass on|instead of) (?=\w)",
    r"\bchanged (?:my|our) minds? (?:about|on) |\b(?:disregard|ignore|withdraw) (?:my|the|that) (?:\w+ )?request ",
)
CUE = re.compile("|".join(CUES), re.IGNORECASE)
SUPPOSING = re.compile(r"\b(?:if|unless|why|when|whether)\b", re.IGNORECASE)
GIVING_UP = re.compile(r"(?:want|need) (?:my|this|these|it|your)\b.*\bany ?(?:more|longer)\b", re.IGNORECASE)
# To decline one of these is to ask for something, as in "don't forget to" or "I don't want to wait for".
NEGATIVE = re.compile(
    rf" *(?:{_WISH} (?:you )?(?:to )?)?(?:have to )?"
    r"(?:forget|fail|neglect|hesitate|ignore|delay|wait|miss|lose|waste|be (?:charged|late|stuck|kept)|keep me)\b",
    re.IGNORECASE,
)


def affirmed(clause: str) -> str | None:
    """The clause that asks for what this one declines.

    None where it only supposes ("if you don't refund me"), or gives a thing up ("I don't want this any more").
    """
    cue = CUE.search(clause)
    if not cue or SUPPOSING.search(clause, 0, cue.start()):
        return None
    if GIVING_UP.match(clause, cue.end()) or NEGATIVE.match(clause, cue.end()):
        return None
    return (clause[: cue.start()] + clause[cue.end() :]).strip() or None
