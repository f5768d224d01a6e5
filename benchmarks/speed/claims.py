"""The claim checker beside transformers' own BLIP and OWL-ViT, which are given the same questions and things.

Only `check` also asks SigLIP.
"""

import resource
import sys

import torch
import transformers

from benchmarks.speed.detector import Detector
from benchmarks.speed.race import race, summary
from benchmarks.tables import DATA, print_table
from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.pairs import read_pairs
from fieldmark.captions.claims.questions import inquiries
from fieldmark.io.photos import read_photo
from fieldmark.text.claims.parser import parse

PHOTOS, CAPTIONS = 6, 5


def main(photos: int = PHOTOS) -> None:
    items = [item for item in read_pairs(DATA / "claims/pairs_test.csv") if len(item.captions) >= CAPTIONS]
    warm_up, *heats = [(read_photo(item.photo), item.captions[:CAPTIONS]) for item in items[: photos + 1]]
    checker = ClaimChecker.pretrained(torch.device("cpu"))
    checker.check(*warm_up)
    whole = {
        "`check`, with corrections": lambda heat: checker.check(*heat),
        "`check --file --kept`: with corrections, and no boxes": lambda heat: checker.check(*heat, boxes=False),
    }
    laps = race(whole, heats)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)

    models = checker.verifiers.settings
    blip = transformers.BlipForQuestionAnswering.from_pretrained(models["verifier"])
    processor, detector = transformers.AutoProcessor.from_pretrained(models["verifier"]), Detector(models["grounder"])

    def asked(captions):
        """The distinct questions that the weights use, and the things to find."""
        parsed = parse(captions)
        sentences = [sentence for caption in parsed for sentence in caption]
        questions = {
            probe.question.text
            for caption in parsed
            for sentence in inquiries(caption)
            for group, probes in sentence
            for name, some in probes.items()
            for probe in some
            if probe.role == "verifier" and f"{group}/{name}" in checker.weights
        }
        return sorted(questions), {claim.thing.name for sentence in sentences for claim in sentence.judged}

    def one_by_one(heat):
        (image, _), (questions, things) = heat[0], asked(heat[1])
        for question in questions:
            blip.generate(**processor(image, question, return_tensors="pt"), max_new_tokens=1)
        detector.call(image, things)

    @torch.inference_mode()
    def batched(heat):
        (image, _), (questions, things) = heat[0], asked(heat[1])
        patches = blip.vision_model(processor(image, return_tensors="pt").pixel_values)[0]
        tokens = processor.tokenizer(questions, padding=True, return_tensors="pt", return_token_type_ids=False)
        states = blip.text_encoder(**tokens, encoder_hidden_states=patches.expand(len(questions), -1, -1))[0]
        start = torch.full((len(questions), 1), blip.decoder_start_token_id)
        blip.text_decoder(start, encoder_hidden_states=states, encoder_attention_mask=tokens.attention_mask)
        detector.call(image, things)

    ours = "`check`, scores and boxes"
    checker.verifiers.grounder.phrases.clear()
    contenders = {
        ours: lambda heat: checker.check(*heat, correct=False),
        "transformers, the photo encoded once and its questions in one batch": batched,
    }
    laps |= race(contenders, heats) | race({"transformers, one call a question": one_by_one}, heats[:1])
    rows = ([name, summary(own.seconds), own.over(laps[ours])] for name, own in laps.items())
    title = f"{CAPTIONS} captions a photo. `check` in {checker.verifiers.number_format} peaked at {peak:.1f} GB"
    print_table(title, ["", "Seconds a photo", "Times as long"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
