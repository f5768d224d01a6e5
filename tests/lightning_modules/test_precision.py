import pytest
import torch

from datamodules.errors import InputError
from lightning_modules.precision import Int8Linear, resolve

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif("avx2" not in torch.cpu.get_capabilities(), reason="needs an x86 CPU")


@pytest.mark.parametrize(
    ("has", "int8", "chosen"),
    [
        ([], True, "float32"),
        (["avx_vnni"], True, "int8"),
        (["avx512_vnni"], False, "float32"),
        (["avx512_vnni", "avx512_bf16"], True, "bfloat16"),
    ],
)
def test_auto_follows_the_cpu(monkeypatch, has, int8, chosen):
    flags = {name: name in has for name in ("avx_vnni", "avx512_vnni", "avx512_bf16")}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags | {"avx2": True})
    assert resolve("auto", CPU, int8=int8) == "float32"  # under the suite's cap on instructions
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA")
    assert resolve("auto", CPU, int8=int8) == chosen
    assert resolve("float32", CPU, int8=int8) == "float32"


def test_what_cannot_be_run_is_refused():
    with pytest.raises(InputError, match="bfloat16"):
        resolve("bfloat", CPU)
    with pytest.raises(InputError, match="x86"):
        resolve("int8", torch.device("mps"))


@torch.no_grad()
def test_int8_is_near_float32_and_a_loud_row_changes_no_other():
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(64, 32), torch.randn(20, 64)
    torch.nn.init.normal_(linear.weight, std=0.1)
    quantised = Int8Linear(linear)
    assert 0 < (quantised(x) - linear(x)).norm() < 0.05 * linear(x).norm()
    crowd = torch.cat([x, 1000 * x[:1], torch.zeros(1, 64)])
    assert torch.equal(quantised(crowd)[:20], quantised(x))
    assert torch.equal(quantised(crowd)[-1], linear.bias)
