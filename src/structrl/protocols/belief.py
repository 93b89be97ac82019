"""An agent's memory, and what is predicted from it."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from structrl.protocols.base import Block, State


class Carry(NamedTuple):
    """What a belief agent hands from one call of `act` to the next."""

    memory: State
    action: Tensor
    """`[B]`: the action just taken."""


class History(NamedTuple):
    """What a belief agent is given at each step. All but `observation` are `[B,T]`."""

    observation: Tensor
    last_action: Tensor
    last_reward: Tensor
    first: Tensor
    """True at an episode's first step, where there is no last action or reward."""


@runtime_checkable
class Belief(Block, Protocol):
    def forward(self, inputs: Tensor, first: Tensor, carry: Any = None, /) -> tuple[Tensor, State]:
        """Map `inputs[B,T,I]` to `latent[B,T,D]` and a carry, forgetting at `first[B,T]`."""


@runtime_checkable
class Values(Block, Protocol):
    def forward(self, latent: Tensor, /) -> Tensor:
        """Map `[…,D]` to Q-values `[…,A]`."""


@runtime_checkable
class Predictor(Block, Protocol):
    def forward(
        self, latent: Tensor, action: Tensor, step: Tensor, mask: Tensor | None = None, /
    ) -> Tensor:
        """Predict `[B,T,O]` from `latent[B,T,D]`. `step[B,T]` counts from the episode's start."""


@runtime_checkable
class Graph(Protocol):
    """A `Predictor` whose steps hear from each other. Its `forward` also takes `nearest=`."""

    rounds: int

    def nearest(self, latent: Tensor, action: Tensor, step: Tensor, mask: Tensor, /) -> Tensor:
        """The nodes `[B·T,k]` that each node hears from in each round."""
