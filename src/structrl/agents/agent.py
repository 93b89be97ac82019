from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from structrl.agents.perception import Perception
from structrl.errors import UserError, require_fraction
from structrl.protocols import Carry, Objective, Plan

Array: TypeAlias = NDArray[Any] | Tensor


class Decision(NamedTuple):
    plan: Plan
    carry: Carry | None


class Agent(nn.Module, ABC):
    """What both agents share: perception, objectives and a way to act.

    Args:
        perception: From an observation to a set.
        objectives: Further losses for the learner, by name.
        observation_shape: If given, acting refuses observations of any other shape.
        observation_dtype: Likewise, since bytes are scaled to [0, 1] and floats are not.
    """

    def __init__(
        self,
        perception: Perception,
        objectives: Mapping[str, Objective] | None = None,
        observation_shape: tuple[int, ...] | None = None,
        observation_dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.perception = perception
        modules: Any = objectives
        self.objectives = nn.ModuleDict(modules)
        self.observation_shape = observation_shape
        self.observation_dtype = observation_dtype

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def act(
        self,
        observation: Array | Mapping[str, Any],
        reward: Array | None = None,
        first: Array | None = None,
        carry: Carry | None = None,
        *,
        explore: bool = False,
        epsilon: float = 0.0,
        generator: Generator | None = None,
    ) -> tuple[NDArray[np.int64], Carry | None]:
        """Return an action `[B]` for a vector environment, and the carry for the next call.

        Args:
            observation: A batch. Of MiniGrid's dictionary, the `image` is read.
            reward: `[B]`: what the last action earned. By default 0.
            first: `[B]`: true where the observation opens an episode, which clears the memory.
            carry: What the last call returned. `None` starts every row's episode.
            explore: Let the search, if there is one, add its noise and sample.
            epsilon: The chance of a random action.
            generator: Seeds both.
        """
        plan, carry = self.decide(
            observation, reward, first, carry, explore=explore, epsilon=epsilon, generator=generator
        )
        return plan.action.numpy(force=True).copy(), carry

    @torch.no_grad()
    def decide(
        self,
        observation: Array | Mapping[str, Any],
        reward: Array | None = None,
        first: Array | None = None,
        carry: Carry | None = None,
        *,
        explore: bool = False,
        epsilon: float = 0.0,
        generator: Generator | None = None,
    ) -> Decision:
        """`act`, with the whole `Plan` in place of its action. It runs in eval mode."""
        require_fraction(epsilon=epsilon)
        observation = self._checked(observation)
        reward = self._per_row("reward", reward, len(observation), torch.float)
        first = self._per_row("first", first, len(observation), torch.bool)
        with mode(self, training=False):
            plan, carry = self._choose(observation, reward, first, carry, explore, generator)
        if epsilon:
            device = None if generator is None else generator.device
            chance, pick = torch.rand(2, len(first), generator=generator, device=device).to(reward)
            random = (pick * plan.policy.shape[1]).long()
            plan = plan._replace(action=random.where(chance < epsilon, plan.action))
        return Decision(plan, carry and carry._replace(action=plan.action))

    @abstractmethod
    def _choose(
        self,
        observation: Tensor,
        reward: Tensor,
        first: Tensor,
        carry: Carry | None,
        explore: bool,
        generator: Generator | None,
    ) -> Decision: ...

    def _checked(self, observation: Array | Mapping[str, Any]) -> Tensor:
        if isinstance(observation, Mapping):
            if "image" not in observation:
                raise UserError(f"an observation with the keys {list(observation)} has no 'image'")
            observation = observation["image"]
        tensor = _as_tensor(observation)
        shape = self.observation_shape
        if shape is not None and tensor.shape[1:] != shape:
            raise UserError(
                f"observation must be a batch [B, {', '.join(map(str, shape))}], "
                f"not {list(tensor.shape)}. For a single one, pass observation[None]"
            )
        dtype = self.observation_dtype
        if dtype is not None and (tensor.dtype == torch.uint8) != (dtype == torch.uint8):
            raise UserError(f"observation must be {dtype}, as in training, not {tensor.dtype}")
        return tensor.to(self.device)

    def _per_row(self, name: str, given: Array | None, rows: int, dtype: torch.dtype) -> Tensor:
        tensor = torch.zeros(rows) if given is None else _as_tensor(given)
        if tensor.shape != (rows,):
            raise UserError(f"{name} must be [{rows}], one for each row, not {list(tensor.shape)}")
        return tensor.to(self.device, dtype)


def _as_tensor(array: Any) -> Tensor:
    if isinstance(array, Tensor):
        return array
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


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
