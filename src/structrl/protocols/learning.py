"""Experience, and what learns from it."""

from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from structrl.protocols.base import Block
from structrl.protocols.belief import Carry
from structrl.protocols.planning import Prediction


class Batch(NamedTuple):
    """Windows of T steps, each one stretch of one episode, padded at the end.

    Step t takes `action[:, t]` in `observation[:, t]`, earns `reward[:, t]` and leads to
    `observation[:, t + 1]`. A window whose last real step is not `terminated` (a time limit, say)
    bootstraps from the observation after that step. Padding may hold any finite value, and any
    valid action.
    """

    observation: Tensor
    """`[B,T+1,…]`, as `agent.pack` gives it. A learner reads the first `learner.frames`."""
    action: Tensor
    """`[B,T]`, int64."""
    reward: Tensor
    """`[B,T]`"""
    terminated: Tensor
    """`[B,T]`, bool."""
    mask: Tensor
    """`[B,T]`, bool: false on padding."""
    policy: Tensor | None = None
    """`[B,T,A]`: `Plan.policy` at each step."""
    value: Tensor | None = None
    """`[B,T+1]`: `Plan.value` at each observation."""
    weight: Tensor | None = None
    """`[B]`: importance weights, if the windows were not drawn uniformly."""
    step: Tensor | None = None
    """`[B,T]`, from the episode's start. Left out, each window must open its episode."""
    episode: Tensor | None = None
    """`[B]`: equal for windows of one episode."""
    carry: Carry | None = None
    """What `act` was given with each window's first observation. Left out, the memory is blank."""
    last_reward: Tensor | None = None
    """`[B]`: likewise."""
    bonus: Tensor | None = None
    """`[B,T]`: an exploration bonus. Values learn from it, but the agent is never shown it."""
    legal: Tensor | None = None
    """`[B,T+1,A]`, bool: the actions allowed at each observation, of which there must be one."""


class Targets(NamedTuple):
    """What should be predicted after 0, 1, … U actions. All but `policy` are `[B,U+1]`."""

    action: Tensor
    """The action taken next."""
    reward: Tensor
    """The reward for that action."""
    value: Tensor
    policy: Tensor
    """`[B,U+1,A]`, and all zero where there was no search."""
    terminated: Tensor
    """Whether that action ends the task."""
    real: Tensor
    """False beyond the episode's end."""
    known: Tensor
    """True beyond termination too, where value and reward are 0, but not beyond a time limit."""


class Fit(NamedTuple):
    losses: dict[str, Tensor]
    """Named losses, each `[B]`."""
    error: Tensor
    """`[B]`: how far the first value is from its target."""


@runtime_checkable
class Model(Protocol):
    """The part of a planning agent that learns what follows from a percept."""

    def represent(self, percept: Tensor, /) -> Tensor:
        """Map a set `[B,Q,D]` to the root state."""

    def predict(self, state: Tensor, /) -> Prediction:
        """Judge a state. The logits of a model that is no `Simulator` are its actions' values."""

    def fit(self, state: Tensor, targets: Targets, /) -> Fit:
        """Compare what is predicted from the root `state` with `targets`."""


class Trace(NamedTuple):
    """What an agent computed for a batch's first T steps. A planning agent's T is small."""

    observation: Tensor
    """`[B,T+frames−1,…]` or longer: the encoder's inputs."""
    slots: Tensor
    """`[B,T,K,D]`"""
    latent: Tensor
    """`[B,T,L]`: the belief, or the simulator's root state, flattened."""


class Report(NamedTuple):
    loss: Tensor
    logs: dict[str, Tensor]
    """Further scalars for the metrics."""


@runtime_checkable
class Objective(Block, Protocol):
    def forward(self, trace: Trace, batch: Batch, /) -> Tensor | Report:
        """Return a weighted scalar loss. The batch starts where the trace does.

        An objective that reads the next observation too has an attribute `frames = 2`, and one
        that needs two latents in a row has `steps = 2`.
        """


@runtime_checkable
class Bonus(Block, Protocol):
    def forward(self, observation: Tensor, first: Tensor, /) -> Tensor:
        """Give a reward `[B]` for reaching each observation, as `agent.pack` gives them."""
