import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F

from fieldmark.encoders.int8 import Graph, Linear, channel_scaled, token_scaled
from fieldmark.encoders.network import open_session
from fieldmark.encoders.precision import resolve
from fieldmark.io.errors import InputError

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 CPU")


@pytest.mark.parametrize(
    ("has", "int8", "chosen"),
    [
        ([], False, "float32"),
        ([], True, "int8"),
        (["avx512_vnni"], False, "float32"),
        (["avx512_vnni", "avx512_bf16"], True, "int8"),
        (["avx512_vnni", "avx512_bf16"], False, "bfloat16"),
    ],
)
def test_auto_follows_the_cpu(monkeypatch, has, int8, chosen):
    flags = {name: name in has for name in ("avx_vnni", "avx512_vnni", "avx512_bf16")}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags | {"avx2": True})
    assert resolve("auto", CPU) == "float32"  # under the suite's cap on instructions
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA")
    assert resolve("auto", CPU, int8=int8) == chosen
    assert resolve("float32", CPU, int8=int8) == "float32"


def test_what_cannot_be_run_is_refused():
    with pytest.raises(InputError, match="bfloat16"):
        resolve("bfloat", CPU)
    with pytest.raises(InputError, match="x86"):
        resolve("int8", torch.device("mps"))


def quantised(kind, weight, sample):
    """A linear layer with no bias, as a function on ONNX Runtime."""
    op = Graph()
    given = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["rows", "columns"])
    model = op.model([given], {"y": kind(op, "x", Linear(weight, 0 * weight[:, 0], sample))})
    session = open_session(model.SerializeToString())
    return lambda x: session.run(None, {"x": x.astype(np.float32)})[0]


@pytest.mark.parametrize("kind", [channel_scaled, token_scaled])
def test_int8_is_near_float32_and_a_loud_row_changes_no_other(kind):
    torch.manual_seed(0)
    weight, (seen, x) = torch.randn(32, 64).numpy(), np.split(F.gelu(torch.randn(1020, 64)).numpy(), [1000])
    layer, exact = quantised(kind, weight, seen), x @ weight.T
    assert 0 < np.linalg.norm(layer(x) - exact) < 0.03 * np.linalg.norm(exact)
    crowd = layer(np.vstack([x, 1000 * abs(x[:1]), 0 * x[:1]]))
    assert np.array_equal(crowd[:20], layer(x))
    assert np.isfinite(crowd).all()


def test_an_input_beyond_the_calibration_is_clipped_and_does_not_wrap_round():
    sample = np.random.default_rng(0).standard_normal((100, 1), np.float32)
    rising = quantised(channel_scaled, np.ones((1, 1), np.float32), sample)(np.linspace(-50, 50, 200)[:, None])[:, 0]
    assert (np.diff(rising) >= 0).all()
    assert rising[-1] > rising[0]


def test_an_x86_cpu_without_avx2_gets_no_int8(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": False, "sse4_2": True})
    assert resolve("auto", CPU, int8=True) == "float32"
    with pytest.raises(InputError, match="AVX2"):
        resolve("int8", CPU)
