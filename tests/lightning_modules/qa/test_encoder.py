import shutil

import pytest
import torch

from datamodules.errors import InputError
from datamodules.qa.pairs import Pair
from fieldmark.config.compose import compose
from lightning_modules.qa.encoder import PairEncoder, pinned
from lightning_modules.qa.frozen import FrozenEncoder
from tests.standins import save_encoder

CPU = torch.device("cpu")
PAIRS = [Pair(1, "owl", "nest " * 100), Pair(2, "wren", "red"), Pair(3, "tern rook", "grey wing song")]


def settings(folder, **changes):
    return pinned(compose("demo")["model"]["encoder"] | {"name": str(folder)} | changes)


def test_a_pair_is_encoded_alike_in_any_batch_and_long_text_is_counted(encoder):
    model = PairEncoder(settings(encoder))
    together = model(PAIRS)
    torch.testing.assert_close(together.features, torch.cat([model([pair]).features for pair in PAIRS]))
    assert together.cut.tolist() == [True, False, False]


def test_a_plain_encoder_has_no_score_of_its_own(tmp_path):
    assert not PairEncoder(settings(save_encoder(tmp_path, head=False)))(PAIRS).logit.any()


@pytest.mark.parametrize(("layers", "parts"), [(0, set()), (1, {"layer.1"}), ("all", {"embed", "layer.0", "layer.1"})])
def test_what_is_fine_tuned(encoder, layers, parts):
    names = [
        name for name, p in PairEncoder(settings(encoder, train_layers=layers)).named_parameters() if p.requires_grad
    ]
    assert {part for part in ("embed", "layer.0", "layer.1") if any(part in name for name in names)} == parts


def test_the_cache_follows_content_revision_and_settings(encoder, tmp_path):
    cold = FrozenEncoder(settings(encoder))(PAIRS, CPU)
    copy = shutil.copytree(encoder, tmp_path / "renamed")
    warm = FrozenEncoder(settings(copy))
    assert torch.equal(warm([Pair(9, "wren", "red")], CPU).features[0], cold.features[1])
    assert "encoder" not in vars(warm)
    assert FrozenEncoder(settings(copy, max_length=8)).missing(PAIRS) == PAIRS
    before = settings(copy)
    save_encoder(copy, head=False)
    assert FrozenEncoder(settings(copy)).missing(PAIRS) == PAIRS
    with pytest.raises(InputError, match="has changed"):
        pinned(before)
