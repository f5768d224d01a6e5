import json

import pytest
import torch
import transformers
from PIL import Image

from fieldmark.encoders.vision.backbone import Backbone
from fieldmark.io.errors import InputError
from tests.standins import save_backbone

LAYER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
TOWER = LAYER | {"image_size": 32, "patch_size": 8}
TOWERS = {"vision_config": TOWER, "text_config": LAYER | {"vocab_size": 10}}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
SWIN = {"image_size": 32, "patch_size": 4, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 4}
FAMILIES = {  # each gives 4 by 4 patches of 16 features for 32 pixels
    "ViTForImageClassification": TOWER,
    "DeiTForImageClassification": TOWER,
    "BeitModel": TOWER,
    "DINOv3ViTModel": TOWER | {"num_register_tokens": 4},
    "IJepaModel": TOWER,
    "CLIPModel": TOWERS,
    "CLIPVisionModel": TOWER,
    "SiglipModel": TOWERS,
    "SwinForImageClassification": SWIN,
    "ConvNextForImageClassification": STAGES | {"num_stages": 2},
    "ResNetForImageClassification": STAGES | {"embedding_size": 8},
}
PHOTOS = [Image.effect_mandelbrot(size, (-2, -1, 1, 1), 20).convert("RGB") for size in [(70, 50), (40, 90)]]


def save(folder, family, **processor):
    torch.manual_seed(0)
    kind = getattr(transformers, family)
    kind(kind.config_class(**FAMILIES.get(family, TOWER))).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": 32} | processor))
    return str(folder)


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_any_usual_vision_model_gives_the_same_features_each_time_it_is_loaded(family, tmp_path):
    name = save(tmp_path, family)
    features, salience = Backbone(name, "", torch.float32)(PHOTOS)
    assert salience is None, "so that the grounder looks at the whole photo"
    assert (features[0].pooled.shape, features[0].patches.shape) == ((32,), (4, 4, 16))
    assert not torch.equal(features[0].pooled, features[1].pooled)
    again = Backbone(name, "", torch.float32).pool_windows(PHOTOS[1:], features[1].window)
    torch.testing.assert_close(again[0], features[1].pooled[16:])


@torch.no_grad()
def test_a_window_of_dinov2_is_pooled_as_its_crop_is(tmp_path):
    backbone = Backbone(str(save_backbone(tmp_path)), "", torch.float32)
    (features,), _ = backbone(PHOTOS[:1])
    same, other = backbone.pool_windows(PHOTOS, features.window)
    torch.testing.assert_close(same, features.pooled[16:])
    assert not torch.allclose(other, same)


@torch.no_grad()
def test_a_cnn_crops_round_a_subject_that_is_off_centre(tmp_path):
    photo = Image.new("RGB", (200, 200), "grey")
    photo.paste("red", (100, 60, 150, 110))
    (features,), _ = Backbone(save(tmp_path, "ConvNextForImageClassification", size=96), "", torch.float32)([photo])
    x0, y0, x1, y1 = (200 * features.window).tolist()
    assert 50 < x0 <= 100 and y0 <= 60 and x1 >= 150 and 110 <= y1 < 160


@pytest.mark.parametrize(
    ("family", "processor", "size", "white"),
    [
        ("ViTForImageClassification", {"size": 64, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}, 32, 2),
        ("ResNetForImageClassification", {"size": {"shortest_edge": 48}, "image_mean": 0, "image_std": 2}, 48, 0.5),
        ("ResNetForImageClassification", {"crop_size": {"height": 24, "width": 24}, "do_normalize": False}, 24, 1),
    ],
)
def test_a_model_gets_its_own_size_and_normalisation(family, processor, size, white, tmp_path):
    backbone, seen = Backbone(save(tmp_path, family, **processor), "", torch.float32), []
    backbone.model.register_forward_pre_hook(lambda _, __, inputs: seen.append(inputs), with_kwargs=True)
    backbone([Image.new("RGB", (9, 7), "white")])
    for inputs in seen:
        torch.testing.assert_close(inputs["pixel_values"], torch.full((1, 3, size, size), float(white)))
    assert len(seen) == 2


def test_a_model_that_gives_no_grid_of_features_is_refused(encoder, tmp_path):
    with pytest.raises(InputError, match="does not take photos"):
        Backbone(str(encoder), "", torch.float32)
    with pytest.raises(InputError, match="shuffles its patches"):
        Backbone(save(tmp_path, "ViTMAEModel"), "", torch.float32)


@pytest.mark.slow
def test_a_run_trains_and_explains_on_a_cnn(cli, tiny_birds, birds, tmp_path):
    name = save(tmp_path / "resnet", "ResNetForImageClassification")
    cli("run", *tiny_birds, f"vision.backbone={name}", "trainer.max_epochs=2", "--out", "run")
    (record,) = cli("explain", "run", next(birds.rglob("*.png")), "--json").records
    assert record["evidence"] and all(phrase["effect"] is not None for phrase in record["phrases"])
