from torch import Tensor

from structrl.protocols import Batch, Targets
from structrl.returns import n_step_return


def unroll_targets(
    batch: Batch, policy: Tensor, value_t: Tensor, discount: float, unroll: int, n: int
) -> Targets:
    """Work out what a model should predict after each of a window's first `unroll` actions.

    Beyond termination, value and reward are zero. Beyond a time limit, they are not known.
    """
    terminated_t = batch.terminated & batch.mask
    # A time limit is not the end of the task, so a truncated step still bootstraps.
    discount_t = discount * ~terminated_t
    value = n_step_return(batch.reward, discount_t, value_t, n, batch.mask)
    steps = slice(unroll + 1)
    real = batch.mask[:, steps]
    return Targets(
        action=batch.action[:, steps],
        reward=batch.reward[:, steps] * real,
        value=value[:, steps] * real,
        policy=policy[:, steps] * real[..., None],
        terminated=terminated_t[:, steps],
        real=real,
        known=real | terminated_t.any(dim=1, keepdim=True),
    )
