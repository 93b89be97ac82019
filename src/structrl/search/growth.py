"""A batch of trees, grown by calls of a simulator."""

import numpy as np
from torch import Tensor

from structrl.errors import UserError
from structrl.legal import mask_illegal
from structrl.protocols import Simulator, State
from structrl.search.contract import require_shapes
from structrl.search.cpu import Cpu
from structrl.search.kernels.tree import NODE, ROW, Array, Rule, Tree
from structrl.search.store import make_store
from structrl.states import tensors

# Asking how much memory is free takes longer than a small search.
_SURELY_FITS = 2**27


class Growth:
    """The roots' `logits` and `value`, and a `tree` that is yet to be begun."""

    def __init__(
        self, machine: Cpu, simulator: Simulator, root: State, legal: Tensor | None, nodes: int
    ) -> None:
        self.machine, self.simulator, self.root = machine, simulator, root
        logits, value = simulator.predict(root)
        logits = mask_illegal(logits, legal)
        rows, actions = tensors(root)[0].shape[0], logits.shape[1]
        self.tree = allocate(machine, root, nodes, actions)
        require_shapes(rows, actions, logits=logits, value=value)
        self.logits: Array = machine.array(logits)
        self.value: Array = machine.array(value)

    def grow(self, rule: Rule) -> None:
        """Run all simulations."""
        machine, simulator, tree = self.machine, self.simulator, self.tree
        (rows, nodes), actions = tree.nodes.shape, tree.logits.shape[2]
        store = make_store(self.root, nodes, machine.tensor(tree.request))
        shapes = (rows,), (rows,), (rows, actions), (rows,)

        def simulate(number: int | Tensor) -> None:
            state, reward, discount = simulator.step(*store.requested())
            store.write(number, state)
            logits, value = simulator.predict(state)
            try:
                fits = (reward.shape, discount.shape, logits.shape, value.shape) == shapes
            except AttributeError:
                fits = False
            if not fits:
                require_shapes(
                    rows, actions, reward=reward, discount=discount, logits=logits, value=value
                )
            machine.advance(tree, rule, reward, discount, logits, value)

        machine.repeat(simulate, nodes - 1, tree)


def allocate(machine: Cpu, root: State, nodes: int, actions: int) -> Tree:
    """Refuse a tree that would not fit along with its states."""
    rows, state_bytes = tensors(root)[0].shape[0], sum(part.nbytes for part in tensors(root))
    needed = nodes * (rows * (NODE.itemsize + 4 * actions) + state_bytes)
    if needed > _SURELY_FITS and needed > (free := machine.free_bytes()):
        raise UserError(
            f"{nodes - 1:,} simulations from {rows:,} roots need "
            f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. Search fewer at once"
        )
    return Tree(
        nodes=machine.empty(NODE, rows, nodes),
        rows=machine.empty(ROW, rows),
        logits=machine.empty(np.float32, rows, nodes + 1, actions),
        request=machine.empty(np.int64, 2, rows),
        curiosity=machine.empty(np.float64, nodes),
    )
