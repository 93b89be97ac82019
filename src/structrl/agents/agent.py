from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from structrl.agents.perception import Perception
from structrl.errors import UserError, require_fraction
from structrl.protocols import Carry, Objective, Plan
from structrl.spaces import Spaces, as_tensor

type Array = NDArray[Any] | Tensor


class Decision(NamedTuple):
    plan: Plan
    carry: Carry | None


class Agent(nn.Module, ABC):
    """What both agents share: perception, objectives and a way to act.

    Args:
        perception: From an observation to a set.
        objectives: Further losses for the learner, by name.
        spaces: The task's. Without them, an observation is one array, and actions count from 0.

    Attributes:
        reward_scale: The networks' unit of reward, in the task's. Arguments, batches and plans are
            all in the task's own.
    """

    reward_scale: Tensor

    def __init__(
        self,
        perception: Perception,
        objectives: Mapping[str, Objective] | None = None,
        spaces: Spaces | None = None,
    ) -> None:
        super().__init__()
        self.perception = perception
        modules: Any = objectives
        self.objectives = nn.ModuleDict(modules)
        self.spaces = spaces
        self.register_buffer("reward_scale", torch.ones(()))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def act(
        self,
        observation: Any,
        reward: Array | None = None,
        first: Array | None = None,
        carry: Carry | None = None,
        *,
        legal: Array | None = None,
        explore: bool = False,
        epsilon: float = 0.0,
        generator: Generator | None = None,
    ) -> tuple[NDArray[np.int64], Carry | None]:
        """Return an action `[B]` for a vector environment, and the carry for the next call.

        Args:
            observation: A batch, as that environment returns it.
            reward: `[B]`: what the last action earned. By default 0.
            first: `[B]`: true where the observation opens an episode, which clears the memory.
            carry: What the last call returned. `None` starts every row's episode.
            legal: `[B,A]`: the actions to choose from, such as `info["action_mask"]`.
            explore: Let the search, if there is one, add its noise and sample.
            epsilon: The chance of a random action.
            generator: Seeds both.
        """
        plan, carry = self.decide(
            self.pack(observation),
            reward,
            first,
            carry,
            legal=legal,
            explore=explore,
            epsilon=epsilon,
            generator=generator,
        )
        lowest = self.spaces.first_action if self.spaces else 0
        return plan.action.numpy(force=True) + lowest, carry

    def pack(self, observation: Any) -> Tensor:
        """One tensor of a batch of observations, as `decide` and a `Batch` take it."""
        return self.spaces.pack(observation) if self.spaces else as_tensor(observation)

    @torch.no_grad()
    def decide(
        self,
        packed: Array,
        reward: Array | None = None,
        first: Array | None = None,
        carry: Carry | None = None,
        *,
        legal: Array | None = None,
        explore: bool = False,
        epsilon: float = 0.0,
        generator: Generator | None = None,
    ) -> Decision:
        """`act` on packed observations, in eval mode. The whole `Plan` counts actions from 0."""
        require_fraction(epsilon=epsilon)
        packed = as_tensor(packed).to(self.device)
        reward = self._per_row("reward", reward, len(packed), torch.float) / self.reward_scale
        first = self._per_row("first", first, len(packed), torch.bool)
        legal = None if legal is None else as_tensor(legal).to(self.device, torch.bool)
        with mode(self, training=False):
            plan, carry = self._choose(packed, reward, first, carry, legal, explore, generator)
        action = plan.action
        if epsilon:
            device = None if generator is None else generator.device
            chance, pick = torch.rand(2, len(first), generator=generator, device=device).to(reward)
            counts = (torch.ones_like(plan.visits) if legal is None else legal).cumsum(dim=1)
            random = (counts <= (pick * counts[:, -1]).long()[:, None]).sum(dim=1)
            action = random.where(chance < epsilon, action)
        plan = plan._replace(action=action, value=plan.value * self.reward_scale)
        return Decision(plan, carry and carry._replace(action=action))

    @abstractmethod
    def _choose(
        self,
        observation: Tensor,
        reward: Tensor,
        first: Tensor,
        carry: Carry | None,
        legal: Tensor | None,
        explore: bool,
        generator: Generator | None,
    ) -> Decision: ...

    def _per_row(self, name: str, given: Array | None, rows: int, dtype: torch.dtype) -> Tensor:
        tensor = torch.zeros(rows) if given is None else as_tensor(given)
        if tensor.shape != (rows,):
            raise UserError(f"{name} must be [{rows}], one for each row, not {list(tensor.shape)}")
        return tensor.to(self.device, dtype)


@contextmanager
def mode(module: nn.Module, *, training: bool) -> Iterator[None]:
    """Put `module` in training or eval mode, and back afterwards."""
    if module.training == training:
        yield
        return
    module.train(training)
    try:
        yield
    finally:
        module.train(not training)
