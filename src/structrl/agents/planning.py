from collections.abc import Mapping

import torch
from torch import Generator, Tensor

from structrl.agents.agent import Agent, Decision
from structrl.agents.perception import Perception
from structrl.protocols import Carry, Model, Objective, Search


class PlanningAgent(Agent):
    """Perceive an observation, then search a learned simulator for an action. It has no memory.

    Args:
        simulator: What the search consults and the learner fits.
        search: Chooses the action. The other arguments are those of `Agent`.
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
        super().__init__(perception, objectives, observation_shape, observation_dtype)
        self.simulator = simulator
        self.search = search

    def forward(self, observation: Tensor) -> Tensor:
        """Map observations to the root state."""
        return self.simulator.represent(self.perception(observation).state)

    def _choose(
        self,
        observation: Tensor,
        reward: Tensor,
        first: Tensor,
        carry: Carry | None,
        explore: bool,
        generator: Generator | None,
    ) -> Decision:
        plan = self.search(self.simulator, self(observation), generator, explore=explore)
        return Decision(plan, carry=None)
