"""A simulator's two methods, as C functions of one row."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from structrl.legal import mask_illegal
from structrl.protocols import Simulator, State
from structrl.search.compiled.program import Program, numpy_type
from structrl.search.compiled.tracing import tracing
from structrl.search.contract import require_layout, require_shapes, row_layout
from structrl.states import rebuild, tensors

ANSWER = "reward", "discount", "value"


class RowModel:
    """Both take the address `table`, and then more addresses. They return whether they failed.

    `step(table, parent, action, child)` fills the child's record, but for its value.
    `predict(table, child, logits)` adds that. A `record` is the `ANSWER`, and then a state's parts.
    """

    def __init__(self, simulator: Simulator, state: State) -> None:
        self._state, self.layout = state, row_layout(state)
        self._parts = {f"part{number}": part for number, part in enumerate(tensors(state))}
        parts = [(name, numpy_type(part), part.shape[1:]) for name, part in self._parts.items()]
        self.record = np.dtype([*((name, np.float32) for name in ANSWER), *parts], align=True)
        self._offsets = {name: field[1] for name, field in (self.record.fields or {}).items()}
        self._weights: list[Tensor] = []
        self.predict = self._compile_predict(simulator)
        self.step = self._compile_step(simulator)
        # While these are held, no other tensor can come to lie where a weight lay.
        self._storages = [weight.untyped_storage() for weight in self._weights]
        self._places = list(map(Tensor.data_ptr, self._weights))
        self._table = np.array([self.predict.address, *(x.data_ptr() for x in self._storages)])
        self.table: int = self._table.ctypes.data

    def is_stale(self) -> bool:
        """Whether a weight has been given other memory."""
        return self._places != list(map(Tensor.data_ptr, self._weights))

    def _compile_predict(self, simulator: Simulator) -> Any:
        program = Program(self._weights, "child", "logits")
        state = self._read(program, "child")
        with tracing(program):
            logits, value = simulator.predict(state)
        self.actions = mask_illegal(logits, None).shape[1]
        require_shapes(1, self.actions, logits=logits, value=value)
        self._write(program, value=value)
        like = torch.empty(logits.shape, dtype=torch.float)
        program.assign(program.given(like, "logits", True), "{}", logits)
        return program.compile()

    def _compile_step(self, simulator: Simulator) -> Any:
        program = Program(self._weights, "parent", "action", "child")
        state = self._read(program, "parent")
        action = program.given(legal_action(simulator, state), "action")
        with tracing(program):
            after, reward, discount = simulator.step(state, action)
        require_layout(state, after)
        require_shapes(1, self.actions, reward=reward, discount=discount)
        parts = dict(zip(self._parts, tensors(after), strict=True))
        self._write(program, reward=reward, discount=discount, **parts)
        return program.compile()

    def _read(self, program: Program, record: str) -> State:
        parts = [self._field(program, record, name, False) for name in self._parts]
        return rebuild(self._state, parts)

    def _write(self, program: Program, **fields: Tensor) -> None:
        for name, tensor in fields.items():
            program.assign(self._field(program, "child", name, True), "{}", tensor)

    def _field(self, program: Program, record: str, name: str, writable: bool) -> Tensor:
        like = self._parts.get(name, torch.zeros(1, dtype=torch.float))
        address = f"{record} + {self._offsets[name]}"
        return program.given(like.clone(memory_format=torch.contiguous_format), address, writable)


def legal_action(simulator: Simulator, state: State, seed: int = 0) -> Tensor:
    """A random one for each row."""
    logits = simulator.predict(state)[0]
    draws = torch.rand(logits.shape, generator=torch.Generator().manual_seed(seed))
    return draws.where(logits > -torch.inf, -1).argmax(dim=1)
