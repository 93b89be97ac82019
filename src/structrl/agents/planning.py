from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from structrl.agents.perception import Perception
from structrl.errors import UserError
from structrl.protocols import Model, Objective, Plan, Search


class PlanningAgent(nn.Module):
    """Perceive an observation, then search a learned simulator for an action.

    Args:
        perception: From an observation to a set.
        simulator: What the search consults and the learner fits.
        search: Chooses the action.
        objectives: Further losses for the learner, by name.
        observation_shape: If given, `act` and `plan` refuse observations of any other shape.
        observation_dtype: Likewise, since bytes are scaled to [0, 1] and floats are not.
    """

    def __init__(
        self,
        perception: Perception,
        simulator: Model,
        search: Search,
        objectives: Mapping[str, Objective] | None = None,
        observation_shape: tuple[int, ...] | None = None,
        observation_dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.perception = perception
        self.simulator = simulator
        self.search = search
        modules: Any = objectives
        self.objectives = nn.ModuleDict(modules)
        self.observation_shape = observation_shape
        self.observation_dtype = observation_dtype

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, observation: Tensor) -> Tensor:
        """Map observations to the root state."""
        return self.simulator.represent(self.perception(observation).state)

    @torch.no_grad()
    def plan(
        self,
        observation: NDArray[Any] | Tensor,
        generator: Generator | None = None,
        *,
        explore: bool = False,
    ) -> Plan:
        """Search from each of a batch of observations, in eval mode."""
        with mode(self, training=False):
            state = self(self._checked(observation))
            plan: Plan = self.search(self.simulator, state, generator, explore=explore)
        return plan

    def act(
        self,
        observation: NDArray[Any] | Tensor,
        reward: NDArray[Any] | None = None,
        first: NDArray[np.bool_] | None = None,
        carry: None = None,
        *,
        explore: bool = False,
        generator: Generator | None = None,
    ) -> tuple[NDArray[np.int64], None]:
        """Return an action `[B]` for a vector environment, and the carry for the next call.

        `reward`, `first` and `carry` serve agents with a memory. This one has none.
        """
        return self.plan(observation, generator, explore=explore).action.numpy(force=True), carry

    def _checked(self, observation: NDArray[Any] | Tensor) -> Tensor:
        if not isinstance(observation, Tensor):
            observation = torch.from_numpy(np.require(observation, requirements=["C", "W"]))
        shape = self.observation_shape
        if shape is not None and observation.shape[1:] != shape:
            raise UserError(
                f"observation must be a batch [B, {', '.join(map(str, shape))}], "
                f"not {list(observation.shape)}. For a single one, pass observation[None]"
            )
        dtype = self.observation_dtype
        if dtype is not None and (observation.dtype == torch.uint8) != (dtype == torch.uint8):
            raise UserError(f"observation must be {dtype}, as in training, not {observation.dtype}")
        return observation.to(self.device)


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
