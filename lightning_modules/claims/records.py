"""A checked caption as the plain record that `check` returns."""

from collections.abc import Iterator, Mapping, Sequence

from datamodules.claims.claim import Claim
from datamodules.claims.rewriting import corrected, inflected
from lightning_modules.captions.verdicts import CheckedCaption, CheckedClaim, CheckedPhrase, CheckedSentence
from lightning_modules.claims.judgement import Judgement, caption_score


def caption_record(
    caption: str,
    judgements: Sequence[Judgement],
    threshold: float,
    changes: Mapping[Claim, str],
    boxes: Mapping[Claim, list[float]],
) -> CheckedCaption:
    """There is a `correction` only if `changes` mend every failed sentence."""
    failed = sorted((each for each in judgements if each.doubted(threshold)), key=lambda each: each.score or 0)
    doubted = [claim for judgement in failed for claim in judgement.doubted(threshold)]
    absent = {claim.thing for claim in doubted if claim.kind == "object"}

    def claim_record(judgement: Judgement, claim: Claim) -> CheckedClaim:
        score = judgement.claim_score(claim)
        is_denied = claim.kind == "negation" and claim.denies[0].kind == "object" and claim not in doubted
        has_no_place = is_denied or (claim.thing in absent and claim not in changes)
        return {
            "text": claim.text,
            "kind": claim.kind,
            "span": list(claim.span),
            "score": score,
            "verdict": "not judged" if score is None else "doubted" if claim in doubted else "supported",
            "box": None if has_no_place else boxes.get(claim),
        }

    def phrase_records(judgement: Judgement) -> Iterator[CheckedPhrase]:
        """A noun phrase stands for its object, attribute and count claims."""
        for head in judgement.sentence.claims:
            if head.kind == "object" or (head.kind == "negation" and head.denies[0].kind == "object"):
                own = [claim for claim in judgement.doubts if claim.thing == head.thing and claim.kind != "relation"]
                wrong = next((claim for claim in doubted if claim in own), None)
                start, end = head.thing.span if head.thing else head.span
                yield {
                    "text": caption[start:end],
                    "span": [start, end],
                    "box": claim_record(judgement, head)["box"],
                    "score": judgement.claim_score(max(own, key=judgement.doubts.__getitem__)) if own else None,
                    "verdict": "doubted" if wrong else "supported" if own else "not judged",
                    "wrong_word": caption[slice(*wrong.span)] if wrong else None,
                    "suggestion": inflected(caption, wrong, changes[wrong]) if wrong and wrong in changes else None,
                }

    score = caption_score(judgements)
    return {
        "caption": caption,
        "score": score,
        "ok": None if score is None else not failed,
        "wrong_word": caption[slice(*doubted[0].span)] if doubted else None,
        "correction": corrected(caption, changes) if failed and len(changes) == len(failed) else None,
        "phrases": [record for judgement in judgements for record in phrase_records(judgement)],
        "claims": [claim_record(judgement, claim) for judgement in judgements for claim in judgement.sentence.claims],
        "sentences": [_sentence_record(judgement, threshold) for judgement in judgements],
    }


def _sentence_record(judgement: Judgement, threshold: float) -> CheckedSentence:
    sentence, score = judgement.sentence, judgement.score
    ok = None if score is None else score >= threshold
    return {"text": sentence.text, "span": list(sentence.span), "score": score, "ok": ok}
