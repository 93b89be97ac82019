"""What each kind of block takes and returns.

    perception       observation → encoder → tokens → slots? → filter? → a set
    planning agent   perception → simulator ⇄ search → action

A block is a plain `torch.nn.Module`. It fits by having a protocol's methods, and inherits nothing.
Tensors are batch-first: B batch, T time, N set size, K slots, Q queries, D width, A actions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from torch import Generator, Tensor

State: TypeAlias = Tensor | tuple[Tensor, ...]
"""What a simulator reasons about: tensors of any dtype, with the batch first."""


class Block(Protocol):
    """Anything that is called like a module. Each protocol below types its own `forward`."""

    @property
    def __call__(self) -> Callable[..., Any]: ...


# Perception


class Slots(NamedTuple):
    slots: Tensor
    """`[B,K,D]`"""
    attention: Tensor
    """`[B,K,N]`, summing to one over slots."""


class Filtered(NamedTuple):
    state: Tensor
    """`[B,Q,D]`"""
    weights: Tensor
    """`[B,Q,N]`, summing to one over the inputs."""


class Reconstruction(NamedTuple):
    image: Tensor
    """`[B,C,H,W]`: the parts, mixed by the masks."""
    masks: Tensor
    """`[B,K,H,W]`, summing to one over slots."""
    parts: Tensor
    """`[B,K,C,H,W]`"""


class Percept(NamedTuple):
    """What the perception stack made of an observation. A missing stage passes its input on."""

    observation: Tensor
    """The encoder's input."""
    slots: Tensor
    """`[B,K,D]`"""
    state: Tensor
    """`[B,Q,D]`: the set that the agent reasons about."""


@runtime_checkable
class Encoder(Block, Protocol):
    def forward(self, observation: Tensor, /) -> Tensor:
        """Map float observations (images are `[B,C,H,W]` in [0, 1]) to tokens `[B,N,D]`."""


@runtime_checkable
class SlotBinder(Block, Protocol):
    def forward(self, tokens: Tensor, /) -> Slots:
        """Group tokens `[B,N,D]` into slots, whatever the tokens' order."""


@runtime_checkable
class Filter(Block, Protocol):
    def forward(self, slots: Tensor, /) -> Filtered:
        """Keep what matters of slots `[B,N,D]`."""


@runtime_checkable
class Decoder(Block, Protocol):
    def forward(self, slots: Tensor, /) -> Reconstruction:
        """Draw the image that slots `[B,K,D]` describe."""


# Planning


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


# Learning


class Batch(NamedTuple):
    """Windows of T steps, each one stretch of one episode, padded at the end.

    Step t takes `action[:, t]` in `observation[:, t]`, earns `reward[:, t]` and leads to
    `observation[:, t + 1]`. A window whose last real step is not `terminated` (a time limit, say)
    bootstraps from the observation after that step. Padding may hold any finite value, and any
    valid action.
    """

    observation: Tensor
    """`[B,T+1,…]`, as the environment gave it. A learner reads the first `learner.frames`."""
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
        """Judge a state."""

    def fit(self, state: Tensor, targets: Targets, /) -> Fit:
        """Compare what is predicted from the root `state` with `targets`."""


@runtime_checkable
class Objective(Block, Protocol):
    def forward(self, percept: Percept, batch: Batch, /) -> Tensor:
        """Return a weighted scalar loss, given the percept of each window's first observation.

        An objective that reads more of `batch.observation` says how many in an attribute `frames`.
        """
