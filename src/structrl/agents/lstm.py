"""An LSTM on the CPU, fed from a table. A few rows at a time go through all of their steps."""

from typing import Any

import numba
import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor

from structrl.arithmetic import tanh
from structrl.errors import require_shape
from structrl.products import TILE_ROWS, multiply, padded_width, panels
from structrl.threads import Array, row_loop

_BLOCK = 2 * TILE_ROWS


class TableLSTM:
    """A step's gates are a row of `table`, plus `weight[H+M,4H]` on the last output and M more.

    All is float32. A gradient passes once, from the outputs to `table` and `weight`.
    """

    def __init__(self, table: Tensor, weight: Tensor) -> None:
        self._parts = table, weight, panels(weight)

    def __call__(
        self, index: Tensor, more: Tensor, output: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Map `index[B,T]`, `more[B,T,M]` and a memory to outputs `[B,T,H]` and the last cell."""
        _, weight, _ = self._parts
        width = weight.shape[1] // 4
        # The loops check no bounds.
        require_shape("a carry's output", output.shape, (len(index), width))
        require_shape("a carry's cell", cell.shape, (len(index), width))
        require_shape(
            "the last actions and rewards", more.shape, (*index.shape, len(weight) - width)
        )
        learns = torch.is_grad_enabled()
        outputs, cell = _Steps.apply(*self._parts, index, more, output.float(), cell, learns)
        return outputs, cell


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        table, weight, packed, index, more, output, cell, learns = arguments
        (rows, steps), width = index.shape, table.shape[1] // 4
        # With no gradient to come, each step overwrites the last, and stays in the cache.
        kept = steps if learns else 1
        fed = table.new_empty(kept, rows, len(weight))
        gates = table.new_empty(kept, rows, padded_width(packed))
        cells, outputs = table.new_empty(1 + kept, rows, width), table.new_empty(rows, steps, width)
        cells[0] = cell
        parts = table, index, more, output, fed, gates, cells, outputs
        _forward(rows > _BLOCK, packed, *(part.contiguous().numpy() for part in parts))
        context.kept = len(table), weight[:width].T, index, gates, cells, fed
        context.mark_non_differentiable(cell := cells[steps % len(cells)])
        return outputs, cell

    @staticmethod
    def backward(context: Any, wanted: Tensor, _cell: Tensor) -> tuple[Tensor | None, ...]:
        entries, recurrent, index, gates, cells, fed = context.kept
        del context.kept
        arrays = (part.contiguous().numpy() for part in (wanted, gates, cells))
        _backward(len(index) > _BLOCK, panels(recurrent), *arrays)
        gates = gates.flatten(0, 1)[:, : len(recurrent)]
        for_table = gates.new_zeros(entries, len(recurrent)).index_add_(0, index.T.flatten(), gates)
        return for_table, fed.flatten(0, 1).T @ gates, *[None] * 6


@row_loop
def _forward(
    packed: Array,
    table: Array,
    index: Array,
    more: Array,
    output: Array,
    fed: Array,
    gates: Array,
    cells: Array,
    outputs: Array,
) -> None:
    rows, steps, width = outputs.shape
    for block in numba.prange((rows + _BLOCK - 1) // _BLOCK):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, rows)
        for step in range(steps):
            inputs, sums = fed[step % len(fed)], gates[step % len(gates)]
            before, after = cells[step % len(cells)], cells[(step + 1) % len(cells)]
            for b in range(start, stop):
                last = outputs[b, step - 1] if step else output[b]
                for i in range(width):
                    inputs[b, i] = last[i]
                for i in range(more.shape[2]):
                    inputs[b, width + i] = more[b, step, i]
            multiply(inputs[start:stop], packed, sums[start:stop])
            for b in range(start, stop):
                _activate(sums[b], table[index[b, step]], before[b], after[b], outputs[b, step])


@numba.njit(cache=True)
def _activate(gates: Array, given: Array, before: Array, cell: Array, output: Array) -> None:
    """One row's step, in place. Torch's order of gates is: let in, keep, propose, let out."""
    width = len(cell)
    for part in range(4):
        # A sigmoid is a tanh of half the argument, halved and raised.
        scale = f32(1 if part == 2 else 0.5)
        gate, share = gates[part * width :], given[part * width :]
        for i in range(width):
            gate[i] = tanh(scale * (gate[i] + share[i])) * scale + (f32(1) - scale)
    keep, propose, let_out = gates[width:], gates[2 * width :], gates[3 * width :]
    for i in range(width):
        cell[i] = keep[i] * before[i] + gates[i] * propose[i]
    for i in range(width):
        output[i] = let_out[i] * tanh(cell[i])


@row_loop
def _backward(packed: Array, wanted: Array, gates: Array, cells: Array) -> None:
    """Replace the gates by their gradients."""
    rows, steps, width = wanted.shape
    for block in numba.prange((rows + _BLOCK - 1) // _BLOCK):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, rows)
        for_output = np.zeros((_BLOCK, padded_width(packed)), f32)
        for_cell = np.zeros((_BLOCK, width), f32)
        for step in range(steps - 1, -1, -1):
            for b in range(start, stop):
                outer, inner = for_output[b - start], for_cell[b - start]
                for i in range(width):
                    outer[i] += wanted[b, step, i]
                _step_back(gates[step, b], cells[step, b], cells[step + 1, b], outer, inner)
            if step:
                multiply(gates[step, start:stop], packed, for_output)


@numba.njit(cache=True)
def _step_back(let_in: Array, before: Array, cell: Array, outer: Array, inner: Array) -> None:
    """From the output's gradient `outer`, find the gates', and take the cell's back a step."""
    width, one = len(cell), f32(1)
    keep, propose, let_out = let_in[width:], let_in[2 * width :], let_in[3 * width :]
    for i in range(width):
        shown = tanh(cell[i])
        inner[i] += outer[i] * let_out[i] * (one - shown * shown)
        let_out[i] *= outer[i] * shown * (one - let_out[i])
    for i in range(width):
        share, proposed = inner[i] * let_in[i], propose[i]
        let_in[i] = share * proposed * (one - let_in[i])
        propose[i] = share * (one - proposed * proposed)
    for i in range(width):
        inner[i] *= keep[i]
        keep[i] = inner[i] * before[i] * (one - keep[i])
