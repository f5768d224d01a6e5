"""Explanations on cub50: the ways of choosing a sentence, the boxes, λ, and doubt."""

import torch

from benchmarks.tables import DATA, measured, metric, print_table
from fieldmark.encoders.pretrained import pick_device
from fieldmark.explain.judge import KEYPOINT_PARTS
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.report import COLUMNS, METHOD_NAMES
from fieldmark.io.photos import read_photo
from fieldmark.runs.compare import Group
from fieldmark.runs.config.compose import compose
from fieldmark.runs.model_folder import saved_model

OTHERS = ("class_accuracy", "linear/class_accuracy", "photos/mended", "photos/doubtful")
OTHERS += ("counterfactual/absent", "counterfactual/absent_by_chance", "counterfactual/offered")
DELETION = ("named", "elsewhere", "unnamed", "named_area", "unnamed_area", "photos")
NOT_BIRDS = 40  # photos of FOIL-mini
VERIFIED = 200  # test photos
WHOLE_PHOTO = "classifier.voters=32"  # no rule then limits the sentences, so every method gives one for every photo
UNVERIFIED = ("select.verifier=null", "select.importance=0", "select.deletion_photos=0")


def without_verifier() -> Group:
    """On all test photos. Other parts use this run too, since the verifier would take an hour over them."""
    return measured("cub/explain", WHOLE_PHOTO, *UNVERIFIED, seeds=[0], name="quick")[0]


def with_verifier() -> Group:
    return measured("cub/explain", WHOLE_PHOTO, f"data.test_photos={VERIFIED}", seeds=[0], name="verified")[0]


def main() -> None:
    default, verified = without_verifier(), with_verifier()
    for title, group in (("All test photos, with no verifier", default), (f"{VERIFIED} test photos", verified)):
        rows = (
            [name, *(metric(group, f"test/{method}/{key}", 0 if "different" in key else 3) for key in COLUMNS)]
            for method, name in METHOD_NAMES.items()
        )
        print_table(title, ["", *COLUMNS.values()], rows)
        print_table("Its own method", OTHERS, [[metric(group, f"test/{name}") for name in OTHERS]])
    print_table("The deletion test", DELETION, [[metric(verified, f"test/deletion/{name}") for name in DELETION]])

    def boxes(stem: str) -> str:
        if not all(f"{stem}_boxes" in run.metrics for run in default.runs):
            return ""
        inside, distance, area, count = (
            default.spread(f"{stem}_{k}")[0] for k in ("inside", "distance", "area", "boxes")
        )
        return f"{inside:.3f}, {distance:.0f} px, {area:.1%} ({count:.0f})"

    named = {"asked": "Each part, asked for by name"} | METHOD_NAMES
    rows = ([name, *(boxes(f"test/{method}/{part}") for part in KEYPOINT_PARTS)] for method, name in named.items())
    print_table("Keypoint in box, its distance from the centre, the box's area (boxes)", ["", *KEYPOINT_PARTS], rows)

    run = default.runs[0]
    model = ExplanationPredictor.load(saved_model(run.path), pick_device())
    photos = sorted((DATA / "foil_mini/images").iterdir())[:NOT_BIRDS]
    flagged = torch.tensor([model.explain(read_photo(photo))["doubtful"] for photo in photos]).float().mean()
    print(f"\nDoubtful among {NOT_BIRDS} COCO photos: {flagged:.2f}")

    chosen = compose("cub/explain")["model"]["explainer"]["reward"]
    names = ("reward", "identifies", "nats_per_word", "different_sentences")
    none, much = measured("benchmarks/explainer.yaml", "explainer.reward=0,20", seeds=[0])
    rows = (
        [str(weight), *(f"{own.metrics[f'explainer/dev/{name}']:.3f}" for name in names)]
        for weight, own in ((0, none.runs[0]), (chosen, run), (20, much.runs[0]))
    )
    print_table("λ, on sentences sampled for the dev photos (seed 0)", ["λ", *names], rows)
