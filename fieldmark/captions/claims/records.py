"""From a caption's judged sentences to its record."""

from collections.abc import Iterator, Mapping, Sequence

from fieldmark.captions.claims.scorer import Judgement, caption_score
from fieldmark.captions.verdicts import (
    CheckedCaption,
    CheckedClaim,
    CheckedPhrase,
    CheckedSentence,
    caption_verdict,
    why_unchecked,
)
from fieldmark.text.claims.claim import Claim, corrected, inflected_for


def caption_record(
    caption: str,
    judgements: Sequence[Judgement],
    threshold: float,
    cut: float,
    changes: Mapping[Claim, str],
    boxes: Mapping[Claim, list[float]],
) -> CheckedCaption:
    """There is a `correction` only if `changes` mend every failed sentence."""
    failed = sorted((each for each in judgements if each.doubted(threshold)), key=lambda each: each.score or 0)
    doubted = [claim for judgement in failed for claim in judgement.doubted(threshold)]
    absent = {claim.thing for claim in doubted if claim.kind == "object"}
    scores = {claim: score for judgement in judgements for claim, score in judgement.scores(threshold).items()}
    grounds = _grounds(judgements)

    def claim_record(claim: Claim) -> CheckedClaim:
        """A claim is no surer than the things that it names."""
        score = min(scores[each] for each in grounds[claim]) if claim in scores else None
        is_doubted = claim in scores and any(each in doubted for each in grounds[claim])
        is_denied = claim.kind == "negation" and claim.denies[0].kind == "object" and claim not in doubted
        has_no_place = is_denied or (claim.thing in absent and claim not in changes)
        return {
            "text": claim.text,
            "kind": claim.kind,
            "span": list(claim.span),
            "score": score,
            "verdict": "not judged" if score is None else "doubted" if is_doubted else "supported",
            "box": None if has_no_place else boxes.get(claim),
        }

    claims = [claim for judgement in judgements for claim in judgement.sentence.claims]
    records = {claim: claim_record(claim) for claim in claims}

    def phrase_records(judgement: Judgement) -> Iterator[CheckedPhrase]:
        """A noun phrase stands for its object, attribute and count claims."""
        for head in judgement.sentence.claims:
            if head.kind == "object" or (head.kind == "negation" and head.denies[0].kind == "object"):
                own = [claim for claim in judgement.doubts if claim.thing == head.thing and claim.kind != "relation"]
                wrong = next((claim for claim in doubted if claim in own), None)
                weakest = min((records[claim] for claim in own), key=lambda each: each["score"] or 0, default=None)
                is_doubted = any(records[claim]["verdict"] == "doubted" for claim in own)
                start, end = head.thing.span if head.thing else head.span
                yield {
                    "text": caption[start:end],
                    "span": [start, end],
                    "box": records[head]["box"],
                    "score": weakest["score"] if weakest else None,
                    "verdict": "doubted" if is_doubted else "supported" if own else "not judged",
                    "wrong_word": caption[slice(*wrong.span)] if wrong else None,
                    "suggestion": inflected_for(caption, wrong, changes[wrong]) if wrong and wrong in changes else None,
                }

    score = caption_score(judgements)
    unread = [claim.text for claim in claims if _is_left_open(claim, claim in scores)]
    unchecked = why_unchecked(caption, score, unread)
    return {
        "caption": caption,
        "verdict": caption_verdict(score, threshold, cut, unchecked),
        "score": score,
        "ok": None if score is None else not failed,
        "unchecked": unchecked,
        "wrong_word": caption[slice(*doubted[0].span)] if doubted else None,
        "correction": corrected(caption, changes) if failed and len(changes) == len(failed) else None,
        "phrases": [record for judgement in judgements for record in phrase_records(judgement)],
        "claims": [records[claim] for claim in claims],
        "sentences": [_sentence_record(judgement, threshold) for judgement in judgements],
    }


def _is_left_open(claim: Claim, is_judged: bool) -> bool:
    """Whether it keeps the caption from being supported. A main count is too large to be told exactly."""
    return (claim.is_main and claim.kind == "count") if is_judged else (claim.is_main or claim.kind == "writing")


def _grounds(judgements: Sequence[Judgement]) -> dict[Claim, list[Claim]]:
    """Each judged claim, with the claims that the things which it names are there, in its sentence or before."""
    latest: dict[str, Claim] = {}
    grounds = {}
    for judgement in judgements:
        latest |= {claim.text: claim for claim in judgement.doubts if claim.kind == "object"}
        for claim in judgement.doubts:
            things = [] if claim.kind in ("object", "negation") else [claim.thing, *claim.others]
            things += [thing.owner for thing in (claim.thing, *claim.others) if thing]
            grounds[claim] = [claim, *(latest[thing.name] for thing in things if thing and thing.name in latest)]
    return grounds


def _sentence_record(judgement: Judgement, threshold: float) -> CheckedSentence:
    sentence, score = judgement.sentence, judgement.score
    ok = None if score is None else score >= threshold
    return {"text": sentence.text, "span": list(sentence.span), "score": score, "ok": ok}
