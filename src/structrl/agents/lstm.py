"""An LSTM on the CPU, fed from a table. Torch multiplies, and numba does the rest."""

from typing import Any

import numba
import torch
from numpy import float32 as f32
from torch import Tensor

from structrl.arithmetic import tanh
from structrl.threads import Array, row_loop

_ROWS_FOR_THREADS = 64


def run_lstm(
    table: Tensor, index: Tensor, more: Tensor, weight: Tensor, output: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each step's output `[B,T,H]`, and the last cell. All is float32.

    A step's gates are `table[index[T,B]]`, plus `weight[H+M,4H]` applied to the last output and
    `more[T,B,M]`. A gradient passes once, from the outputs to `table` and `weight`.
    """
    outputs, cell = _Steps.apply(table, weight, index, more, output, cell, torch.is_grad_enabled())
    return outputs, cell


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        table, weight, index, more, output, cell, learns = arguments
        (steps, rows), width = index.shape, output.shape[1]
        fed, cells = (table.new_empty(1 + steps, rows, size) for size in (len(weight), width))
        fed[0, :, :width], fed[:-1, :, width:], cells[0] = output, more, cell
        # With no gradient to come, one step's gates are enough, and stay in the cache.
        gates = table.new_empty(steps if learns else 1, rows, 4 * width)
        outputs = table.new_empty(rows, steps, width)
        arrays = [x.contiguous().numpy() for x in (table, index, gates, cells, fed, outputs)]
        for step in range(steps):
            torch.mm(fed[step], weight, out=gates[step % len(gates)])
            _forward(rows >= _ROWS_FOR_THREADS, step, *arrays)
        context.kept = len(table), weight[:width].T, index, gates, cells, fed
        context.mark_non_differentiable(cell := cells[-1])
        return outputs, cell

    @staticmethod
    def backward(context: Any, wanted: Tensor, _cell: Tensor) -> tuple[Tensor | None, ...]:
        entries, weight, index, gates, cells, fed = context.kept
        del context.kept
        wanted = wanted.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        arrays = [part.numpy() for part in (gates, cells, wanted, torch.zeros_like(cells[0]))]
        for step in reversed(range(len(gates))):
            _backward(index.shape[1] >= _ROWS_FOR_THREADS, step, *arrays)
            if step:
                wanted[step - 1].addmm_(gates[step], weight)
        gates = gates.flatten(0, 1)
        for_table = gates.new_zeros(entries, gates.shape[1]).index_add_(0, index.flatten(), gates)
        return for_table, fed[:-1].flatten(0, 1).T @ gates, *[None] * 5


@row_loop
def _forward(
    step: int, table: Array, index: Array, gates: Array, cells: Array, fed: Array, outputs: Array
) -> None:
    """Activate the gates in place. Torch's order is: let in, keep, propose, let out."""
    width = cells.shape[2]
    for b in numba.prange(cells.shape[1]):
        own, given = gates[step % len(gates), b], table[index[step, b]]
        for part in range(4):
            # A sigmoid is a tanh of half the argument, halved and raised.
            scale = f32(1 if part == 2 else 0.5)
            gate, share = own[part * width :], given[part * width :]
            for i in range(width):
                gate[i] = tanh(scale * (gate[i] + share[i])) * scale + (f32(1) - scale)
        keep, propose, let_out = own[width:], own[2 * width :], own[3 * width :]
        before, cell, output = cells[step, b], cells[step + 1, b], outputs[b, step]
        for i in range(width):
            cell[i] = keep[i] * before[i] + own[i] * propose[i]
        for i in range(width):
            output[i] = fed[step + 1, b, i] = let_out[i] * tanh(cell[i])


@row_loop
def _backward(step: int, gates: Array, cells: Array, wanted: Array, for_cell: Array) -> None:
    """Replace the gates by their gradients, and take the cell's back a step."""
    width, one = cells.shape[2], f32(1)
    for b in numba.prange(cells.shape[1]):
        let_in = gates[step, b]
        keep, propose, let_out = let_in[width:], let_in[2 * width :], let_in[3 * width :]
        before, cell, outer, inner = (
            cells[step, b],
            cells[step + 1, b],
            wanted[step, b],
            for_cell[b],
        )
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
