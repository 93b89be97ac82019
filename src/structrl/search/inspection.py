"""Reading a finished search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from structrl.errors import UserError, require_at_least
from structrl.protocols import Plan
from structrl.search.kernels.tree import NONE, ROOT, Array
from structrl.search.picture import Box, draw


@dataclass(frozen=True)
class Node:
    """A node of a finished tree, with the step that leads to it.

    `reward` and `q` are for the player who took that step, and `value` for the one to move next.
    """

    action: int
    visits: int
    prior: float
    reward: float
    discount: float
    q: float
    value: float


class Forest:
    """A search's `plan`, and each row's tree. A node is named by the actions that lead to it."""

    def __init__(self, plan: Plan, nodes: Array) -> None:
        self.plan = plan
        self._nodes = nodes

    def q_values(self) -> Tensor:
        """The root's Q-values `[B,A]`, which are NaN for an action that was never tried."""
        q = torch.full(self.plan.visits.shape, torch.nan)
        for row in range(len(q)):
            for child in self.children(row):
                q[row, child.action] = child.q
        return q

    def children(self, row: int = 0, path: Sequence[int] = ()) -> list[Node]:
        """The steps that were tried after the actions `path`, the most visited first."""
        at = ROOT
        for action in map(int, path):
            tried = {self._nodes[row, x].action: x for x in self._ranked(row, at)}
            if action not in tried:
                raise UserError(f"row {row} never tried the actions {list(path)}")
            at = tried[action]
        return [self._node(row, child) for child in self._ranked(row, at)]

    def principal_variation(self, row: int = 0) -> list[int]:
        """The plan's action, then the most visited one at each step after it."""
        at, line = ROOT, list[int]()
        while ranked := self._ranked(row, at):
            actions = [int(self._nodes[row, child].action) for child in ranked]
            line.append(actions[0] if line else int(self.plan.action[row]))
            at = ranked[actions.index(line[-1])]
        return line

    def svg(
        self, row: int = 0, depth: int = 3, width: int = 3, names: Sequence[str] | None = None
    ) -> str:
        """Draw each node's `width` most visited children, with the principal variation in colour.

        `names` has one for each action.
        """
        require_at_least(1, depth=depth, width=width)
        if names is not None and len(names) != (actions := self.plan.visits.shape[1]):
            raise UserError(f"names must have one for each of {actions} actions, not {len(names)}")
        principal, total = self.principal_variation(row), self._nodes[row, ROOT].visits - 1

        def box(at: int, path: list[int]) -> Box:
            node = self._node(row, at)
            label = f"root · value {node.value:.2f}"
            if path:
                name = node.action if names is None else names[node.action]
                label = f"{name} · N {node.visits} · Q {node.q:.2f}"
                label += " · end" if node.discount == 0 else ""
            below = self._ranked(row, at)[:width] if len(path) < depth else []
            children = [box(child, [*path, self._node(row, child).action]) for child in below]
            return Box(label, node.visits / total, path == principal[: len(path)], children)

        return draw(box(ROOT, []))

    def _repr_svg_(self) -> str:
        return self.svg()

    def _node(self, row: int, at: int) -> Node:
        return Node(*(self._nodes[row, at][name].item() for name in Node.__annotations__))

    def _ranked(self, row: int, at: int) -> list[int]:
        nodes = self._nodes[row]
        return sorted(_linked(nodes, at), key=lambda x: (-nodes[x].visits, -nodes[x].q, x))


def _linked(nodes: Array, at: int) -> Iterator[int]:
    child = nodes[at].first_child
    while child != NONE:
        yield int(child)
        child = nodes[child].next_sibling
