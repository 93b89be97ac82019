"""What a search and a simulator ask of each other."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Generator, Tensor

from structrl.protocols.base import Block, State


class Prediction(NamedTuple):
    logits: Tensor
    """`[B,A]`. `-inf` marks an illegal action."""
    value: Tensor
    """`[B]`, for the player to move."""


class Transition(NamedTuple):
    state: State
    reward: Tensor
    """`[B]`, for the player who moved."""
    discount: Tensor
    """`[B]`. 0 ends the episode, and -1 hands over to an opponent."""


class Plan(NamedTuple):
    action: Tensor
    """`[B]`"""
    policy: Tensor
    """`[B,A]`: the training target."""
    value: Tensor
    """`[B]`: the root's searched value."""
    visits: Tensor
    """`[B,A]`, summing to the number of simulations."""


@runtime_checkable
class Simulator(Protocol):
    """All that a search knows of the world, be it a network or a hand-written game."""

    def predict(self, state: Any, /) -> Prediction:
        """Judge a `State`."""

    def step(self, state: Any, action: Tensor, /) -> Transition:
        """Take `action[B]`, leaving `state` unchanged."""


@runtime_checkable
class Search(Block, Protocol):
    def forward(
        self,
        simulator: Simulator,
        state: State,
        generator: Generator | None = None,
        *,
        legal: Tensor | None = None,
        explore: bool = True,
    ) -> Plan:
        """Choose among the `legal[B,A]` actions: the best one, with no noise, unless `explore`."""
