"""A batch of trees, each grown from start to finish in compiled code."""

import numpy as np
import torch
from torch import Tensor

from structrl.errors import UserError
from structrl.legal import mask_illegal
from structrl.protocols import State
from structrl.search.compiled.model import ANSWER, RowModel
from structrl.search.cpu import Cpu, in_host_memory
from structrl.search.growth import allocate
from structrl.search.kernels.steps import BAD_INDEX, FAULTS, advance
from structrl.search.kernels.tree import Array, Rule, Tree, row_function
from structrl.search.pointers import call, pointer
from structrl.states import tensors
from structrl.threads import shared_threads

# Fewer simulations than this, over all rows, are done before other threads would have woken.
_WORK_FOR_THREADS = 128


class CompiledGrowth:
    """A `Growth` that serves one search after another, from roots of the same shape."""

    def __init__(self, model: RowModel, root: State, nodes: int) -> None:
        self._model, self._machine = model, Cpu()
        self.tree = allocate(self._machine, root, nodes, model.actions)
        rows = len(self.tree.rows)
        self.records = np.empty((rows, nodes), model.record)
        self.fields = [self.records[name] for name in model.record.names or ()]
        self.logits = np.empty((rows, model.actions), np.float32)
        self.value = np.empty(rows, np.float32)
        self._roots = [field[:, 0] for field in self.fields[len(ANSWER) :]]
        self._addresses = model.table, self.records.ctypes.data, model.record.itemsize
        self._shared = rows > 1 and rows * nodes >= _WORK_FOR_THREADS

    def open(self, root: State, legal: Tensor | None) -> None:
        """Take new roots, and predict their `logits` and `value`."""
        for place, part in zip(self._roots, tensors(root), strict=True):
            place[...] = in_host_memory(part, part.dtype).numpy()
        self._machine.run(_predict_root, self.tree, *self._addresses, self.logits, self.value)
        if np.count_nonzero(faults := self.tree.request[0]):
            raise UserError(FAULTS[BAD_INDEX].format(faults.argmax()))
        if legal is not None:
            self.logits[...] = mask_illegal(torch.from_numpy(self.logits), legal).numpy()

    def grow(self, rule: Rule) -> None:
        """Run all simulations."""
        machine = Cpu()
        with shared_threads(self._shared) as machine.threaded:
            machine.run(_grow_row, self.tree, rule, self._model.step.address, *self._addresses)


@row_function
def _predict_root(
    b: int, tree: Tree, table: int, records: int, size: int, logits: Array, value: Array
) -> None:
    root = records + b * tree.nodes.shape[1] * size
    tree.request[0, b] = call(pointer(table, np.int64)[0], (table, root, logits[b].ctypes.data))
    value[b] = pointer(root, np.float32)[2]


@row_function
def _grow_row(
    b: int, tree: Tree, rule: Rule, step: int, table: int, records: int, size: int
) -> None:
    nodes, row, predict = tree.nodes[b], tree.rows[b], pointer(table, np.int64)[0]
    root, action = records + b * len(nodes) * size, tree.request[1, b:].ctypes.data
    while row.fault == 0 and row.simulation < len(nodes):
        child, logits = root + row.leaf * size, tree.logits[b, row.leaf]
        if row.leaf == row.simulation and (
            call(step, (table, root + nodes[row.leaf].parent * size, action, child))
            or call(predict, (table, child, logits.ctypes.data))
        ):
            row.fault = BAD_INDEX
        answer = pointer(child, np.float32)
        advance(b, tree, rule, answer[0], answer[1], logits, answer[2])
