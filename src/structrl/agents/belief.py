from collections.abc import Mapping

import torch
from torch import Generator, Tensor
from torch.nn.functional import one_hot

from structrl.agents.agent import Agent, Decision
from structrl.agents.perception import Perception
from structrl.errors import UserError
from structrl.legal import mask_illegal
from structrl.protocols import Belief, Carry, History, Objective, Plan, State, Trace, Values
from structrl.spaces import Spaces


class BeliefAgent(Agent):
    """Fold each percept, with the last action and reward, into a belief. Act on its Q-values.

    Args:
        belief: Takes inputs as wide as the flattened percept, plus `actions`, plus 1.
        values: From its latent to a value for each action.
        actions: The number of actions. The other arguments are those of `Agent`.

    Examples:
        >>> perception = Perception(MLPEncoder(shape=(4,), dim=16))
        >>> agent = BeliefAgent(perception, BeliefLSTM(16 + 2 + 1), QNetwork(128, 2), actions=2)
        >>> action, carry = agent.act(np.zeros((3, 4)))
        >>> agent.act(np.ones((3, 4)), reward=np.ones(3), carry=carry)[0].shape
        (3,)
    """

    def __init__(
        self,
        perception: Perception,
        belief: Belief,
        values: Values,
        actions: int,
        objectives: Mapping[str, Objective] | None = None,
        spaces: Spaces | None = None,
    ) -> None:
        super().__init__(perception, objectives, spaces)
        self.belief = belief
        self.values = values
        self.actions = actions

    def forward(self, history: History, memory: State | None = None) -> tuple[Trace, State]:
        """Follow a history from `memory`. Acting and learning both go through here."""
        observation = self.perception.prepare(history.observation)
        slots, state = self.perception(observation.flatten(0, 1))
        last_step = self.last_step(history).to(state.dtype)
        inputs = torch.cat([state.reshape(*history.first.shape, -1), last_step], dim=-1)
        latent, carried = self.belief(inputs, history.first, memory)
        return Trace(observation, slots.unflatten(0, history.first.shape), latent), carried

    def last_step(self, history: History) -> Tensor:
        """The last action, one-hot, and the last reward. An episode's first step has neither."""
        last = [one_hot(history.last_action, self.actions), history.last_reward[..., None]]
        return torch.cat(last, dim=-1).masked_fill(history.first[..., None], 0)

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
        if carry is None:
            memory, last_action, first = None, torch.zeros_like(first).long(), first | True
        else:
            memory, last_action = carry
        if len(last_action) != len(observation):
            raise UserError(
                f"carry has {len(last_action)} rows, but observation {len(observation)}"
            )
        history = History._make(x[:, None] for x in (observation, last_action, reward, first))
        trace, carried = self(history, memory)
        q = self.values(trace.latent[:, 0])
        value, action = mask_illegal(q, legal).max(dim=1)
        if not value.isfinite().all():
            if legal is not None and not legal.any(dim=1).all():
                raise UserError("legal allows no action in one of its rows")
            raise UserError("the Q-values hold NaN or infinity, so no action is best")
        visits = one_hot(action, self.actions)
        return Decision(Plan(action, visits.float(), value, visits), Carry(carried, action))
