"""A batch of search trees in flat arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ROOT = 0
NONE = -1


class Tree(NamedTuple):
    """One tree for each row. Simulation i may create node i, so nothing grows during a search.

    Arrays are `[B, nodes]` unless they say otherwise. A node also holds the edge that leads to it.
    Children form a linked list, so a descent costs nothing for actions that were never tried.
    """

    parent: NDArray[np.int32]
    first_child: NDArray[np.int32]
    next_sibling: NDArray[np.int32]
    action: NDArray[np.int32]
    untried: NDArray[np.int32]
    """The likeliest legal action that has no child yet."""
    visits: NDArray[np.int32]
    value: NDArray[np.float32]
    reward: NDArray[np.float32]
    discount: NDArray[np.float32]
    prior: NDArray[np.float32]
    """`[B, nodes, A]`, negative where an action is illegal."""
    q_range: NDArray[np.float32]
    """`[B, 2]`: the lowest and highest Q-value that the tree has held."""
    leaf: NDArray[np.int32]
    """`[B]`: where the current simulation stopped."""
    fault: NDArray[np.int32]
    """`[B]`: zero, or the first unusable output that the simulator gave."""

    @classmethod
    def empty(cls, rows: int, nodes: int, actions: int) -> "Tree":
        def per_node(fill: float, dtype: Any) -> NDArray[Any]:
            return np.full((rows, nodes), fill, dtype)

        return cls(
            parent=per_node(NONE, np.int32),
            first_child=per_node(NONE, np.int32),
            next_sibling=per_node(NONE, np.int32),
            action=per_node(NONE, np.int32),
            untried=per_node(NONE, np.int32),
            visits=per_node(0, np.int32),
            value=per_node(0, np.float32),
            reward=per_node(0, np.float32),
            discount=per_node(1, np.float32),
            prior=np.empty((rows, nodes, actions), np.float32),
            q_range=np.full((rows, 2), (np.inf, -np.inf), np.float32),
            leaf=np.full(rows, ROOT, np.int32),
            fault=np.zeros(rows, np.int32),
        )


class Rule(NamedTuple):
    """The constants of pUCT."""

    c1: float
    c2: float
    min_q_range: float
    whole_tree: bool
    max_depth: int
