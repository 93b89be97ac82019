import torch
from torch import inf, tensor

from structrl.protocols import Prediction, Transition


class Table:
    """A simulator whose states are numbers."""

    def __init__(self, states, actions):
        self.strict = True
        self.logits = torch.zeros(states, actions)
        self.value = torch.zeros(states)
        self.next = torch.zeros(states, actions, dtype=torch.long)
        self.reward = torch.zeros(states, actions)
        self.discount = torch.ones(states, actions)

    @classmethod
    def random(cls, seed, states=64, actions=5):
        """One with illegal actions, endings and opponents."""
        torch.manual_seed(seed)
        table = cls(states, actions)
        table.logits.normal_()[:, 1:][torch.rand(states, actions - 1) < 0.3] = -inf
        table.value.normal_()
        table.next.random_(states)
        table.reward.normal_()
        table.discount = tensor([0.9, 0.9, 0.0, -1.0])[torch.randint(4, (states, actions))]
        return table

    def to(self, device, strict):
        """A copy. A `strict` one checks each action, and so waits for the device."""
        copy = Table(0, 0)
        vars(copy).update({k: x.to(device) for k, x in vars(self).items() if k != "strict"})
        copy.strict = strict
        return copy

    def predict(self, state):
        return Prediction(self.logits[state], self.value[state])

    def step(self, state, action):
        if self.strict:
            assert (self.logits[state, action] != -inf).all(), "an illegal action was taken"
        tables = self.next, self.reward, self.discount
        return Transition(*(table[state, action] for table in tables))
