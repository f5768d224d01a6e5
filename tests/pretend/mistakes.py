"""Plants device mistakes in the encoder, one at a time, and prints what `check-device` says of each."""

import json
from pathlib import Path
from unittest.mock import patch

import torch

from fieldmark.check_device.cases import CASES
from fieldmark.check_device.trial import Setup, Trials
from fieldmark.encoders.pair_encoder import PairEncoder
from tests.pretend import accelerator, device

# Each changes the features, and does no harm on a CPU.
MISTAKES = {
    "none": lambda x: x,
    "constant left on the CPU": lambda x: x + torch.zeros(x.shape[1]),
    "CPU tensor indexed from the device": lambda x: x * torch.ones(len(x))[x[:, 0].argsort()].mean(),
    "written into a CPU buffer": lambda x: torch.zeros(x.shape).add_(x),
    "NumPy without .cpu()": lambda x: x.new_tensor(x.detach().numpy()),
    "CPU generator": lambda x: x + 0 * torch.rand(1, generator=torch.Generator(), device=x.device),
    "silently other features": lambda x: x if x.is_cpu else -x,
}


def planted(mistake):
    forward = PairEncoder.forward

    def faulty(encoder, pairs):
        encoded = forward(encoder, pairs)
        return encoded._replace(features=mistake(encoded.features))

    return patch.object(PairEncoder, "forward", faulty)


if __name__ == "__main__":
    accelerator.register()
    folder, failures = Path.cwd(), {}
    case = CASES["qa-paper"](folder)
    for number, (name, mistake) in enumerate(MISTAKES.items()):
        with planted(mistake):
            failures[name] = Trials(case, folder / str(number)).run(Setup(device.NAME, 1, "fp32")).failure
    print(json.dumps(failures))
