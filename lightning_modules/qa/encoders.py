"""A run's pretrained encoders. An export has its own, and never imports this."""

import torch

from lightning_modules.arrays import Arrays
from lightning_modules.backends import pretrained
from lightning_modules.backends.pair_arrays import EncodePairs
from lightning_modules.backends.pair_encoder import EncoderSettings, PairEncoder, pinned, tuned_members
from lightning_modules.tensors import as_tensors


class PretrainedEncoders:
    """The encoder and its partners, loaded on first need. `tuned` has the weights that were fine-tuned."""

    def __init__(self, settings: EncoderSettings, tuned: Arrays, device: torch.device | str = "cpu") -> None:
        self.settings, self.tuned, self.device = settings, tuned, torch.device(device)

    @pretrained.loaded_once
    def members(self) -> list[EncodePairs]:
        members = tuned_members(pinned(self.settings), as_tensors(self.tuned))
        return [PairEncoder.frozen(own, self.device, tuned).arrays for own, tuned in members]
