"""A run's pretrained encoders. An export has its own, and never imports this."""

import torch

from fieldmark.encoders import pretrained
from fieldmark.encoders.frozen_pairs import frozen_encoder
from fieldmark.encoders.pair_encoder import pin_pair_encoder, tuned_members
from fieldmark.encoders.pair_features import EncodePairs
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.io.arrays import Arrays
from fieldmark.io.tensors import as_tensors


class PretrainedEncoders:
    """The encoder and its partners, loaded on first need. `tuned` has the weights that were fine-tuned."""

    def __init__(self, settings: EncoderSettings, tuned: Arrays, device: torch.device | str = "cpu") -> None:
        self.settings, self.tuned, self.device = settings, tuned, torch.device(device)

    def sources(self) -> list[tuple[EncoderSettings, dict[str, torch.Tensor]]]:
        """Each member's pinned settings, and its fine-tuned weights."""
        return list(tuned_members(pin_pair_encoder(self.settings), as_tensors(self.tuned)))

    @pretrained.loaded_once
    def members(self) -> list[EncodePairs]:
        return [frozen_encoder(own, self.device, tuned) for own, tuned in self.sources()]
