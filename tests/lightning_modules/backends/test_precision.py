import pytest
import torch

from datamodules.io.errors import InputError
from lightning_modules.backends.int8 import ChannelScaled, TokenScaled
from lightning_modules.backends.precision import resolve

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


@pytest.mark.parametrize("kind", [ChannelScaled, TokenScaled])
@torch.no_grad()
def test_int8_is_near_float32_and_a_loud_row_changes_no_other(kind):
    torch.manual_seed(0)
    linear, (seen, x) = torch.nn.Linear(64, 32), torch.nn.functional.gelu(torch.randn(1020, 64)).split(1000)
    quantised = kind(linear, seen)
    assert 0 < ((alone := quantised(x.clone())) - linear(x)).norm() < 0.03 * linear(x).norm()
    crowd = quantised(torch.cat([x, 1000 * x[:1].abs(), torch.zeros(1, 64)]))
    assert torch.equal(crowd[:20], alone)
    assert crowd.isfinite().all()


@torch.no_grad()
def test_an_input_beyond_the_calibration_is_clipped_and_does_not_wrap_round():
    torch.manual_seed(0)
    linear = torch.nn.Linear(1, 1)
    linear.weight.fill_(1)
    rising = ChannelScaled(linear, torch.randn(100, 1))(torch.linspace(-50, 50, 200)[:, None])[:, 0]
    assert (rising.diff() >= 0).all()
    assert rising[-1] > rising[0]


def test_an_x86_cpu_without_avx2_gets_no_int8(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": False, "sse4_2": True})
    assert resolve("auto", CPU, int8=True) == "float32"
    with pytest.raises(InputError, match="AVX2"):
        resolve("int8", CPU)
