from collections.abc import Mapping

from torch import Generator, Tensor

from structrl.agents.agent import Agent, Decision
from structrl.agents.perception import Perception
from structrl.protocols import Carry, Model, Objective, Search
from structrl.spaces import Spaces


class PlanningAgent(Agent):
    """Perceive an observation, then search a learned simulator for an action. It has no memory.

    Args:
        simulator: What the search consults and the learner fits.
        search: Chooses the action. The other arguments are those of `Agent`.

    Examples:
        >>> perception = Perception(MLPEncoder(shape=(4,), dim=16))
        >>> agent = PlanningAgent(perception, MuZeroSimulator((1, 16), actions=2), MCTS(10))
        >>> action, _ = agent.act(np.zeros((3, 4)))
        >>> action.shape
        (3,)
    """

    def __init__(
        self,
        perception: Perception,
        simulator: Model,
        search: Search,
        objectives: Mapping[str, Objective] | None = None,
        spaces: Spaces | None = None,
    ) -> None:
        super().__init__(perception, objectives, spaces)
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
        legal: Tensor | None,
        explore: bool,
        generator: Generator | None,
    ) -> Decision:
        plan = self.search(
            self.simulator, self(observation), generator, legal=legal, explore=explore
        )
        return Decision(plan, carry=None)
