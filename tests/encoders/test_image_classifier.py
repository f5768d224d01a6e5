import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.image_classifier import ImageClassifier
from fieldmark.explain.decision import flat_grey, hide
from fieldmark.io.errors import InputError
from tests.classifier_standins import FAMILIES, save_classifier

RNG = np.random.default_rng(0)
PHOTOS = [Image.fromarray(RNG.integers(0, 256, (3, 3, 3), np.uint8)).resize(size) for size in ((240, 80), (70, 90))]


def load(folder):
    return ImageClassifier(*pretrained.pin(folder), torch.device("cpu"))


@pytest.mark.parametrize(
    ("family", "labels", "problem"),
    [
        *((family, "abc", None) for family in FAMILIES),
        ("resnet", "a", None),
        ("resnet", "abc", "multi_label_classification"),
    ],
)
def test_a_classifier_scores_as_transformers_pipeline_does(family, labels, problem):
    folder = save_classifier(family, labels, problem_type=problem)
    theirs = transformers.pipeline("image-classification", folder)(PHOTOS)
    ours = load(folder)(PHOTOS)
    assert ours == [pytest.approx({each["label"]: each["score"] for each in row}, abs=1e-5) for row in theirs]
    assert ours[0] != pytest.approx(ours[1], abs=1e-3)


def test_a_box_is_hidden_in_the_photo_and_not_in_the_processors_crop():
    edge, middle = [0, 0, 0.25, 1], [0.4, 0.2, 0.6, 0.8]
    images = [PHOTOS[0], *(hide(PHOTOS[0], [box], flat_grey) for box in (edge, middle))]
    whole, without_edge, without_middle = load(save_classifier("resnet", "abc"))(images)
    assert without_edge == pytest.approx(whole, abs=1e-6) and without_middle != pytest.approx(whole, abs=1e-3)


def test_a_model_of_a_quantity_is_refused():
    with pytest.raises(InputError, match="a quantity, not a class"):
        load(save_classifier("resnet", "a", problem_type="regression"))
