"""A run's pretrained encoders. An export has its own, and never imports this."""

import torch

from lightning_modules.arrays import Arrays
from lightning_modules.backends import pretrained
from lightning_modules.backends.frozen import frozen_encoder
from lightning_modules.backends.pair_arrays import EncodePairs
from lightning_modules.backends.pair_encoder import EncoderSettings, pinned, tuned_members
from lightning_modules.tensors import as_tensors


class PretrainedEncoders:
    """The encoder and its partners, loaded on first need. `tuned` has the weights that were fine-tuned."""

    def __init__(self, settings: EncoderSettings, tuned: Arrays, device: torch.device | str = "cpu") -> None:
        self.settings, self.tuned, self.device = settings, tuned, torch.device(device)

    def sources(self) -> list[tuple[EncoderSettings, dict[str, torch.Tensor]]]:
        """Each member's pinned settings, and its fine-tuned weights."""
        return list(tuned_members(pinned(self.settings), as_tensors(self.tuned)))

    @pretrained.loaded_once
    def members(self) -> list[EncodePairs]:
        return [frozen_encoder(own, self.device, tuned) for own, tuned in self.sources()]
