import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import one_hot

from structrl.protocols import Plan, Simulator, State
from structrl.search.root import mask_illegal


class Greedy(nn.Module):
    """Take the action with the highest logit, without ever calling the dynamics.

    It adds no noise of its own: the training loop explores for it, ε-greedily.
    """

    @torch.no_grad()
    def forward(
        self,
        simulator: Simulator,
        state: State,
        generator: Generator | None = None,
        *,
        legal: Tensor | None = None,
        explore: bool = True,
    ) -> Plan:
        """Choose for each row of `state`. The plan counts one visit."""
        logits, value = simulator.predict(state)
        action = mask_illegal(logits, legal).argmax(dim=1)
        visits = one_hot(action, logits.shape[1])
        return Plan(action=action, policy=visits.float(), value=value, visits=visits)
