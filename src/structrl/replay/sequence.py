import numpy as np
from numpy.typing import NDArray

from structrl.errors import UserError, require_at_least
from structrl.replay.prioritized import PrioritizedReplay, Step


class SequenceReplay(PrioritizedReplay):
    """R2D2's replay: overlapping sequences, each with a burn-in before it and a stored memory.

    The first sequence of an episode needs no burn-in. The others start `length / 2` steps apart,
    so every step is learned from, and no window is drawn that its burn-in would use up.

    Args:
        length: The steps that a learner learns from in each window.
        burn_in: The steps before those. It must be less than `length`.
        alpha: How much priorities count. By default not at all, which is uniform replay. The other
            arguments are those of `PrioritizedReplay`.

    Examples:
        >>> replay = SequenceReplay(envs=1, window=4, length=2, burn_in=1)
        >>> zero, yes = np.zeros(1, int), np.ones(1, bool)
        >>> for t in range(9):
        ...     parts = dict.fromkeys(Step._fields, zero) | {"acted": yes, "step": zero + t}
        ...     replay.add(Step(**parts))
        >>> replay.sample(8).batch.action.shape
        torch.Size([8, 4])
    """

    def __init__(
        self,
        envs: int,
        window: int,
        length: int,
        burn_in: int = 0,
        frames: int | None = None,
        capacity: int = 100_000,
        alpha: float = 0.0,
        beta: float = 0.4,
        seed: int = 0,
    ) -> None:
        super().__init__(envs, window, frames, capacity, alpha, beta, seed)
        require_at_least(0, burn_in=burn_in)
        if not burn_in < length <= window - burn_in:
            raise UserError(
                f"burn_in ({burn_in}) must be less than length ({length}), or steps early in each "
                f"episode would never be learned from, and both must fit the window ({window})"
            )
        self.length, self.burn_in = length, burn_in

    def _starts_window(self, stored: Step, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        step, learned = stored.step[rows], self._later(rows, self.burn_in)
        outlasts_burn_in = stored.acted[learned] & (stored.step[learned] == step + self.burn_in)
        on_stride = (step + self.burn_in - self.length) % max(self.length // 2, 1) == 0
        return np.asarray(stored.acted[rows] & ((step == 0) | (on_stride & outlasts_burn_in)))
