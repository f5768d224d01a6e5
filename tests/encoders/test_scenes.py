import pytest
import torch
import transformers
from PIL import Image

from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.encoders.vision.pixels import as_pixels
from fieldmark.encoders.vision.scene import BackboneFeatures
from fieldmark.photos.critic import CriticNetwork

PHRASES = ["cat", "a much longer phrase", "red beak"]


@torch.no_grad()
def test_the_grounder_gives_what_transformers_own_call_gives(grounder):
    image, ours = (
        Image.effect_mandelbrot((70, 50), (-2, -1, 1, 1), 20).convert("RGB"),
        OwlViT(str(grounder), "", torch.float32),
    )
    tokens = ours.tokenizer(PHRASES, padding=True, return_tensors="pt")
    pixels = as_pixels([image], 48, ours.MEAN, ours.STD)
    theirs = transformers.OwlViTForObjectDetection.from_pretrained(grounder)(**tokens, pixel_values=pixels)
    (regions,) = ours.propose([image], None, 1.0)
    torch.testing.assert_close(regions.match(ours.embed(PHRASES)), theirs.logits[0].T, atol=1e-4, rtol=1e-4)
    centre, extent = theirs.pred_boxes[0].chunk(2, dim=1)
    torch.testing.assert_close(regions.boxes, torch.cat([centre - extent / 2, centre + extent / 2], 1).clamp(0, 1))


@torch.no_grad()
def test_focus_keeps_the_salient_patches(grounder):
    model, salience = OwlViT(str(grounder), "", torch.float32), torch.zeros(1, 12, 12)
    torch.nn.init.zeros_(model.model.box_head.dense2.weight)  # so that each box is its own patch
    torch.nn.init.zeros_(model.model.box_head.dense2.bias)
    salience[0, :4, 8:] = 1  # the top right
    (regions,) = model.propose([Image.new("RGB", (48, 48))], salience, 1 / 9)
    assert len(regions.boxes) == 4
    assert (regions.boxes[:, 0] > 0.6).all() and (regions.boxes[:, 3] < 0.5).all()


def test_a_box_takes_the_colours_under_it():
    colours = torch.zeros(8, 8, 3, dtype=torch.uint8)
    colours[:, 4:, 0] = 255  # the window's right half is red
    features = BackboneFeatures(torch.zeros(2), torch.tensor([0.5, 0, 1, 0.5]), torch.ones(2, 2, 1), colours)
    red, half, outside = features.pool_boxes(
        torch.tensor([[0.8, 0.1, 0.9, 0.2], [0.5, 0, 1, 0.5], [0, 0.6, 0.2, 0.9]])
    )[:, 1:]
    assert (red[48], half[48] ** 2, half[0] ** 2, outside.sum()) == pytest.approx((1, 0.5, 0.5, 0))


def test_a_sentences_score_follows_its_order_and_not_its_batch():
    torch.manual_seed(0)
    critic = CriticNetwork(4, 5, 1, 8, 0.5, phrase_head=False).eval()
    phrases = critic.encode(torch.randn(3, 4), torch.randn(3, 5), torch.randn(3, 1))
    together = critic(phrases, [[1], [0, 1, 2], [2, 1, 0]])
    assert together[0].item() == pytest.approx(critic.each(phrases)[1].item(), abs=1e-6)
    assert together[1] != together[2]
