import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import one_hot

from structrl.errors import UserError
from structrl.legal import mask_illegal
from structrl.protocols import Plan, Simulator, State
from structrl.search.kernels.steps import BAD_LOGITS, DEAD_ROOT, FAULTS


class Greedy(nn.Module):
    """Take the action with the highest logit, without ever calling the dynamics.

    It adds no noise of its own: the training loop explores for it, ε-greedily.

    Examples:
        >>> simulator = MuZeroSimulator(shape=(5, 16), actions=3).eval()
        >>> plan = Greedy()(simulator, simulator.represent(torch.randn(2, 5, 16)))
        >>> plan.visits.sum(dim=1).tolist()
        [1, 1]
    """

    simulations = 1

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
        best, action = mask_illegal(logits, legal).max(dim=1)
        if not best.isfinite().all():
            row = int(best.isfinite().logical_not().nonzero()[0])
            raise UserError(FAULTS[DEAD_ROOT if best[row] < 0 else BAD_LOGITS].format(row))
        visits = one_hot(action, logits.shape[1])
        return Plan(action=action, policy=visits.float(), value=value, visits=visits)
