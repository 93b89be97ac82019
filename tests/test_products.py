"""The compiled product, and the two loops that are built on it, each against torch."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from structrl import KNNGraphPredictor, products
from structrl.agents.lstm import TableLSTM
from structrl.errors import UserError
from structrl.products import multiply, padded_width, panels
from structrl.runs.opening import torch_threads
from structrl.simulators.neighbors import closest


@pytest.fixture(autouse=True, params=[16, 32])
def _columns(request, monkeypatch):
    """Each processor picks one width, and both must be right."""
    monkeypatch.setattr(products, "_COLUMNS", request.param)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 17), (6, 40, 32), (13, 7, 70)])
def test_the_product_is_torchs_and_stays_in_its_rows(shape):
    rows, depth, columns = shape
    left, right = torch.randn(rows, depth + 2), torch.randn(depth, columns)
    packed = panels(right)
    product = torch.full((rows + 8, padded_width(packed)), torch.nan)
    multiply(left.numpy(), packed, product.numpy())
    assert_close(product[:rows, :columns], left[:, :depth] @ right)
    assert product[rows:].isnan().all()


@pytest.mark.parametrize(("rows", "steps", "width"), [(1, 1, 1), (7, 4, 13), (50, 5, 32)])
def test_the_lstm_is_torchs(rows, steps, width):
    table = torch.randn(9, 4 * width, requires_grad=True)
    weight = (torch.randn(width + 3, 4 * width) / 4).requires_grad_()
    index, more = torch.randint(9, (rows, steps)), torch.randn(rows, steps, 3)
    memory, wanted = torch.randn(2, rows, width), torch.randn(rows, steps, width)
    weights = {
        "weight_ih_l0": torch.cat([table, weight[width:]]).T,
        "weight_hh_l0": weight[:width].T,
    }
    inputs = torch.cat([torch.eye(9)[index], more], dim=-1), tuple(memory[:, None])
    plain = nn.LSTM(12, width, bias=False, batch_first=True)
    outputs, (_, cell) = torch.func.functional_call(plain, weights, inputs)
    with torch_threads(2):
        with torch.no_grad():
            assert_close(
                TableLSTM(table, weight)(index, more, *memory.double()), (outputs, cell[0])
            )
        found = TableLSTM(table, weight)(index, more, *memory)
        assert_close(found, (outputs, cell[0]))
        assert_close(
            *(torch.autograd.grad(x, (table, weight), wanted) for x in (found[0], outputs))
        )


@pytest.mark.parametrize(("memory", "more"), [((3, 8), 2), ((2, 4), 2), ((3, 1), 2), ((3, 4), 5)])
def test_the_lstm_refuses_other_shapes(memory, more):
    lstm = TableLSTM(torch.zeros(1, 16), torch.zeros(4 + 2, 16))
    with pytest.raises(UserError, match="must be"):
        lstm(torch.zeros(3, 5).long(), torch.zeros(3, 5, more), *torch.zeros(2, *memory))


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize("size", [4, 67, 600])
def test_the_compiled_neighbours_are_the_plain_ones(size, ranked):
    nodes, real = torch.randn(size, 5), torch.rand(size) < 0.8
    rank = torch.randint(50, (size,)) / 10 if ranked else None
    with torch_threads(2):
        distance, index = closest(nodes, real, rank, 4)
    expected, _ = closest(nodes.double(), real, rank, 4)
    assert_close(distance, expected.float())
    to_chosen = (nodes[:, None] - nodes[index]).square().sum(dim=-1)
    assert_close(to_chosen.where(distance.isfinite(), torch.inf), distance)


@pytest.mark.parametrize("name", ["step", "mask"])
def test_the_neighbours_refuse_other_shapes(name):
    zeros = torch.zeros(4, 5, dtype=torch.long)
    parts = {"step": zeros, "mask": zeros == 0} | {name: zeros[0]}
    with pytest.raises(UserError, match=rf"{name} must be \[4, 5\]"):
        KNNGraphPredictor(6, 2, 1).nearest(torch.randn(4, 5, 6), zeros, **parts)
