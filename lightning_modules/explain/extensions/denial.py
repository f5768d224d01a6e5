"""Which phrase a counterfactual denies. The paper takes the lowest-scoring one; we deny only what looks false."""

from itertools import islice

from datamodules.explain.chunker import AttributeClaim, Phrase, Phrases, claims_in
from datamodules.text.english import indefinite, listed
from datamodules.text.lexicon import Lexicon
from lightning_modules.explain.extensions.claims import ClaimProbabilities

LIKELY = 0.5
LISTED = 3  # phrases in the sentence that says why nothing is denied


def with_likely_claims(phrases: Phrases, probabilities: ClaimProbabilities, count: int) -> Phrases:
    """The phrases, and up to `count` other likely claims. Two phrases seldom tell near classes apart."""
    made = claims_in([phrases])
    likely = (phrase for phrase in probabilities.likeliest() if probabilities.of_all(phrase.claims) > LIKELY)
    new = (phrase for phrase in likely if phrase.claims[0] not in made)
    return (*phrases, *islice(new, count))


def phrase_to_deny(
    phrases: Phrases, probabilities: ClaimProbabilities, lexicon: Lexicon, below: float
) -> Phrase | None:
    """The least likely of another photo's phrases, if this photo can be said to lack it.

    That a caption would not mention something is not enough: the part must look more like something else.
    """

    def is_false(claim: AttributeClaim) -> bool:
        own = probabilities.of(claim)
        if not probabilities.knows(claim) or own >= below:
            return False
        rivals = (AttributeClaim(rival, claim.part) for rival in lexicon.rivals(claim.attribute))
        return any(probabilities.knows(rival) and probabilities.of(rival) > own for rival in rivals)

    absent = [phrase for phrase in phrases if any(map(is_false, phrase.claims))]
    return min(absent, key=lambda phrase: probabilities.of_all(phrase.claims), default=None)


def nothing_to_deny(name: str, phrases: Phrases) -> str:
    if not phrases:
        return f"No phrase describes the most similar {name}, so there is nothing to deny."
    things = [indefinite(phrase.text) for phrase in phrases[:LISTED]]
    if len(phrases) > LISTED:
        things.append("more")
    described = f"What describes the most similar {name} ({listed(things)})"
    return f"{described} may hold here too, so it does not tell them apart."
