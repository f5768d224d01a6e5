"""A head that a user wrote, at inference: by its own `forward` during training, and afterwards as an ONNX graph.

A graph is data. So a saved model with such a head opens without the user's code, and exports like any other.
"""

import io
import warnings
from typing import Any

import numpy as np
import torch

from fieldmark.encoders.int8 import OPSET
from fieldmark.io.errors import InputError, first_line
from fieldmark.qa.head import Head, evaluating
from fieldmark.qa.scorers import GRAPH_INPUTS


@torch.no_grad()
def run_head(head: Head, x: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
    device = head.weight.device
    with evaluating(head), head.in_float32():
        output = head(torch.tensor(x, device=device), torch.tensor(own_logit, device=device))
    return output.float().cpu().numpy()


@torch.inference_mode(False)
def as_graph(head: Head) -> np.ndarray:
    """The bytes of the graph of `forward`."""
    device, written = head.weight.device, io.BytesIO()
    example = torch.linspace(-1, 1, 3 * head.width, device=device).view(3, -1), torch.ones(3, device=device)
    options: dict[str, Any] = {
        "input_names": list(GRAPH_INPUTS),
        "dynamic_axes": {name: {0: "pairs"} for name in GRAPH_INPUTS},
    }
    try:
        with warnings.catch_warnings(action="ignore"), head.in_float32():
            torch.onnx.export(head, example, written, dynamo=False, opset_version=OPSET, **options)  # type: ignore[arg-type]
    except InputError:
        raise
    except Exception as error:  # a user's code may raise anything
        reason = first_line(error)[:200]
        raise InputError(
            f"The head {type(head).__name__} could not be saved, since it cannot be traced: {reason}"
        ) from error
    return np.frombuffer(written.getvalue(), np.uint8)
