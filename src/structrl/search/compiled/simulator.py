import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor

from structrl.errors import UserError
from structrl.protocols import Prediction, Simulator, State, Transition
from structrl.search.compiled.growth import CompiledGrowth
from structrl.search.compiled.model import RowModel, legal_action
from structrl.search.contract import layout, require_state, row_layout
from structrl.states import map_state, tensors

# Allocating takes as long as a small search does, so up to this much is kept for the next.
_KEPT_BYTES = 2**22
_COMPARED_STEPS, _COMPARED_ROWS = 100, 8


class CompiledSimulator:
    """A small simulator, compiled so that a search on the CPU runs no Python in its loop.

    It follows the one path that the simulator's Python takes here, with the weights as they are at
    each search. Compile again after you set an attribute.

    Args:
        simulator: One whose rows each depend on their own state and action alone.
        example: A batch of states, from which random play is checked against the simulator.

    Examples:
        >>> simulator = MuZeroSimulator(shape=(5, 16), actions=3).eval()
        >>> state = simulator.represent(torch.randn(2, 5, 16))
        >>> MCTS(20)(CompiledSimulator(simulator, state), state).visits.sum(dim=1).tolist()
        [20, 20]
    """

    @torch.no_grad()
    def __init__(self, simulator: Simulator, example: State) -> None:
        self.simulator, self._kept = simulator, threading.local()
        try:
            require_state(example)
            if any(part.shape[:1] in [(), (0,)] for part in tensors(example)):
                raise UserError("the example has no rows")
            self._example = map_state(lambda part: part[:1].clone(), example)
            self._model = RowModel(simulator, self._example)
            self._compare(example)
        except UserError as error:
            raise UserError(f"{type(simulator).__name__} cannot be compiled: {error}") from error

    def predict(self, state: State) -> Prediction:
        """The simulator's own."""
        return self.simulator.predict(state)

    def step(self, state: State, action: Tensor) -> Transition:
        """The simulator's own."""
        return self.simulator.step(state, action)

    def _growth(self, root: State, legal: Tensor | None, nodes: int) -> CompiledGrowth:
        """What a search grows. It is this thread's until its next search."""
        if self._model.is_stale():
            self._model = RowModel(self.simulator, self._example)
        sizes = self._model, layout(root), nodes
        kept, growth = getattr(self._kept, "growth", (None, None))
        if growth is None or kept != sizes:
            rows = {len(part) for part in tensors(root)}
            if row_layout(root) != self._model.layout or len(rows) > 1:
                raise UserError(
                    f"the simulator was compiled for rows of {self._model.layout}, "
                    f"not for a state of {layout(root)}"
                )
            growth = CompiledGrowth(self._model, root, nodes)
            if growth.records.nbytes + growth.tree.logits.nbytes < _KEPT_BYTES:
                self._kept.growth = sizes, growth
        growth.open(root, legal)
        return growth

    def _compare(self, example: State) -> None:
        """Play at random from the example. A rare reward may take many steps to show a fault."""
        state, model, rows = example, self._model, len(tensors(example)[0])
        for seed in range(_COMPARED_STEPS):
            action = legal_action(self, state, seed)
            after, reward, discount = self.step(state, action)
            logits, value = self.predict(after)
            growth = self._growth(state, None, 2)
            some = np.random.default_rng(seed).permutation(rows)[:_COMPARED_ROWS]
            for row in some:
                records = growth.records[row]
                places = records[:1], action.numpy()[row:], records[1:], growth.logits[row]
                parent, move, child, own_logits = (place.ctypes.data for place in places)
                model.step.ctypes(model.table, parent, move, child)
                model.predict.ctypes(model.table, child, own_logits)
            found = growth.logits, *(field[:, 1] for field in growth.fields)
            wanted = logits, reward, discount, value, *tensors(after)
            for ours, theirs in zip(found, wanted, strict=True):
                if not np.allclose(ours[some], theirs.numpy()[some], 1e-3, 1e-3, equal_nan=True):
                    raise UserError(
                        "a row alone gives other results than it does in a batch. "
                        "What differs between rows belongs in the state"
                    )
            state, ended = map_state(Tensor.clone, after), (discount == 0).numpy()
            for part, start in zip(tensors(state), tensors(example), strict=True):
                part.numpy()[ended] = start.numpy()[ended]

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy has weights of its own, at other addresses.
        return type(self), (self.simulator, self._example)
