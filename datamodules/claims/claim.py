"""What a caption says, in pieces that can each be true or false."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["object", "attribute", "count", "relation", "negation"]
Span = tuple[int, int]  # [start, end) in the caption

MANY = 10  # this many or more cannot be told apart


class Thing(NamedTuple):
    """A noun phrase, such as `two red tennis rackets`."""

    name: str  # `tennis rackets`
    indefinite: str  # `tennis rackets`, `a dog`, `snow`
    plural: bool
    span: Span
    owner: "Thing | None" = None  # what has it: the `bird` of "a bird with a red crown"


@dataclass(frozen=True)
class Claim:
    """One thing that a sentence says.

    Attributes:
        text: The claim in a few words: `pink frisbee`, `man holding a frisbee`.
        span: The words that are wrong if it is false: `pink`, `holds`.
        thing: What it is about. None if it cannot be seen, and so is not judged.
        predicate: What it says of the thing: `pink`, `holding a frisbee`, `two`.
        others: The other things that it names. It cannot be true without them.
        counts: The numbers that make a count true, up to `MANY`.
        denies: For a negation, the claims that are not all true.
    """

    kind: Kind
    text: str
    span: Span
    thing: Thing | None = None
    predicate: str = ""
    others: tuple[Thing, ...] = ()
    counts: tuple[int, ...] = ()
    denies: tuple["Claim", ...] = ()


@dataclass(frozen=True)
class Sentence:
    """`gist` is what it says can be seen: its text without framing, guesses and negations. It may be empty."""

    text: str
    span: Span
    gist: str
    claims: tuple[Claim, ...]

    @property
    def judged(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.thing]
