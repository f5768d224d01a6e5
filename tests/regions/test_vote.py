"""The vote's own arithmetic, and the backbone in int8."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fieldmark.encoders.vision.dinov2_int8 import calibration_photos
from fieldmark.encoders.vision.patch_encoder import PatchEncoder, pin_backbone
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.vote import Rule
from fieldmark.io.labelled_photos import spoken
from fieldmark.regions.cells import box_of
from fieldmark.regions.vote import Keyed, RegionVote, Weighing

CELLS = 4


def random_photos(count, seed):
    rng = np.random.default_rng(seed)
    return Keyed(
        rng.integers(0, CELLS, (count, 9)), unit(rng.normal(size=(count, CELLS, 5))).astype(np.float32), np.ones(count)
    )


@given(st.integers(2, 12), st.integers(1, 5), st.integers(0, 99))
def test_leaving_a_photo_out_is_voting_without_it(count, voters, seed):
    photos, labels, rule = random_photos(count, seed), np.arange(count), Rule(voters, 4.0, 1)
    weighing = Weighing(np.arange(CELLS - 1.0), np.array([0.5, 3.0]))
    all_at_once = RegionVote(photos, labels, rule, np.ones((CELLS, 5)))(photos, leave_out=True)
    alone = RegionVote(photos.only(slice(1, None)), labels[1:], rule, np.ones((CELLS, 5)))(photos.only(slice(1)))
    shares = alone.shares(labels[1:], weighing(alone), count)[0]
    assert all_at_once.shares(labels, weighing(all_at_once), count)[0] == pytest.approx(shares, abs=1e-4)
    assert shares.sum() == pytest.approx(float(alone.sizes.any()))


def test_a_box_leaves_out_a_stray_patch_but_not_a_second_piece():
    mask = np.zeros((8, 8), bool)
    mask[1:3, 1:3] = mask[7, 7] = True
    assert box_of(mask.ravel()) == [1 / 8, 1 / 8, 3 / 8, 3 / 8]
    mask[6, 6] = True
    assert box_of(mask.ravel()) == [1 / 8, 1 / 8, 1, 1]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *[("late_blight", "late blight"), ("001.Ember_Finch", "Ember Finch"), ("Potato___healthy", "Potato healthy")],
        *[("Granny-Smith", "Granny Smith"), ("t-shirt", "t-shirt"), ("LateBlight", "Late Blight"), ("3D", "3D")],
        *[("n02085620-Chihuahua", "Chihuahua"), ("1.5 litres", "1.5 litres"), ("iPhone", "iPhone"), ("_", "_")],
    ],
)
def test_a_class_reads_as_english(name, words):
    assert spoken(name) == words


def test_int8_patches_are_near_torchs_and_do_not_depend_on_their_batch(patch_backbone):
    def encoder(precision):
        settings = {"name": str(patch_backbone), "revision": None, "side": 12, "precision": precision}
        return PatchEncoder(pin_backbone(settings), torch.device("cpu"))

    if not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("int8 needs an x86 CPU")
    photos = [photo.rotate(180) for photo in calibration_photos()][:3]
    exact, rounded = (np.stack(encoder(precision).features(photos)) for precision in ("float32", "int8"))
    assert exact.shape == (3, 144, 48) and 0 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.1
    assert np.array_equal(encoder("int8").features(photos[1:2])[0], rounded[1])


def test_another_backbone_is_trained_on_and_exported(cli, tiny_regions, plates):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained("resnet")
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 64}).save_pretrained("resnet")
    cli("run", *tiny_regions, "vision.backbone=./resnet", f"data.train={plates}", "--out", "run")
    assert "needs a DINOv2" in cli("export", "run", "--out", "export", "--precision", "int8", fails=True).err
    cli("export", "run", "--out", "export")
    (record,) = cli("explain", "export", plates / "test/red_spot/0.png", "--json", "--out", "why.png").records
    assert (record["class"], len(record["heat"]), Image.open("why.png").width) == ("red_spot", 8, 1180)
