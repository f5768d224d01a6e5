import torch
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.evidence.memory import EvidenceMemory

cases = st.tuples(st.integers(0, 999), st.integers(1, 5), st.integers(6, 20), st.floats(0.01, 1))


def make(seed, cells, rows, epsilon):
    """More rows than cells, so several pick the same one."""
    torch.manual_seed(seed)
    return EvidenceMemory(4, cells, epsilon), torch.randn(rows, 4)


def row_by_row(memory, batch):
    """The paper's equations, one row at a time."""
    start, final, supports = memory.cells.clone(), memory.cells.clone(), []
    for x in batch:
        scores = torch.stack([torch.exp(x @ e) for e in start])
        w = scores / scores.sum()
        k = int(w.argmax())
        g = memory.epsilon * torch.sigmoid(memory.gate(start[k]) + memory.gate(x))
        after = [g * x + (1 - g) * e if i == k else e for i, e in enumerate(start)]
        supports.append(sum(weight * e for weight, e in zip(w, after, strict=True)))
        final[k] = (g * x + (1 - g) * final[k]).detach()
    return torch.stack(supports), final


@given(cases)
def test_reads_gradients_and_writes_match_the_paper(case):
    memory, x = make(*case)
    expected, cells = row_by_row(memory, x)
    support, write = memory(x)
    torch.testing.assert_close(support, expected)
    ours, theirs = (torch.autograd.grad(s.square().sum(), memory.gate.weight)[0] for s in (support, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert ours.any()
    memory.commit(write)
    torch.testing.assert_close(memory.cells, cells)


@given(cases, st.sampled_from(["dot", "cosine"]))
def test_reading_changes_nothing_and_ignores_other_rows(case, addressing):
    memory, x = make(*case)
    memory.addressing, before = addressing, memory.cells.clone()
    torch.testing.assert_close(memory(x)[0], torch.cat([memory(row[None])[0] for row in x]))
    assert torch.equal(memory.cells, before)


def test_cells_are_state_and_no_parameter():
    memory = EvidenceMemory(4, 3, 0.1)
    assert "cells" in memory.state_dict()
    assert [name for name, _ in memory.named_parameters()] == ["gate.weight", "gate.bias"]


def test_cosine_addressing_with_revival_ends_a_collapse():
    def cells_used(addressing, revive):
        torch.manual_seed(0)
        memory = EvidenceMemory(8, 6, 0.1, addressing)
        for _ in range(40):
            write = memory(torch.randn(64, 8) + 3)[1]  # features share a large mean, as an encoder's do
            memory.commit(write)
            if revive:
                memory.revive(write, after=100)
        return len(write.cell.unique())

    assert cells_used("dot", revive=False) <= 2
    assert cells_used("cosine", revive=True) == 6
