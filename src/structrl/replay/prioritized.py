from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from structrl.errors import UserError, require_at_least, require_fraction
from structrl.protocols import Batch
from structrl.replay.sum_tree import SumTree

# Keeps a perfectly predicted step within reach.
MIN_PRIORITY = 1e-3


class Step(NamedTuple):
    """One step of a vector environment that resets on the step after an episode's end."""

    observation: NDArray[Any]
    action: NDArray[np.int64]
    reward: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    acted: NDArray[np.bool_]
    """False where `observation` is its episode's last, so that the environment only reset."""
    policy: NDArray[np.float32]
    value: NDArray[np.float32]


class Sample(NamedTuple):
    batch: Batch
    windows: NDArray[np.int64]
    """Names the windows, for `prioritize`."""


class PrioritizedReplay:
    """Windows of experience, drawn by priority (Schaul et al., Prioritized Experience Replay).

    Each environment has its own ring, and each observation is stored once, in its own dtype. A step
    can be drawn once the `window` steps after it are stored too, so none meets the ring's seam.

    Args:
        envs: Environments in each `Step`.
        window: Steps in each sampled window: the T of `Batch`.
        frames: Observations to gather for each window, from its start. `None` is all T + 1.
        capacity: Observations to keep, over all environments.
        alpha: How much priorities count. 0 is uniform replay.
        beta: How much of the resulting bias `Batch.weight` corrects.
        seed: Seeds the draws.
    """

    def __init__(
        self,
        envs: int,
        window: int,
        frames: int | None = None,
        capacity: int = 100_000,
        alpha: float = 0.6,
        beta: float = 0.4,
        seed: int = 0,
    ) -> None:
        require_at_least(1, envs=envs, window=window)
        require_fraction(alpha=alpha, beta=beta)
        # Of two rows in a ring, at least one is a real step and not a reset.
        if capacity < (least := envs * (window + 2)):
            raise UserError(
                f"capacity must be at least {least} for {envs} environments "
                f"and windows of {window} steps, not {capacity}"
            )
        self.envs, self.window, self.alpha, self.beta = envs, window, alpha, beta
        self.frames = window + 1 if frames is None else frames
        self._size = capacity // envs * envs
        self._added = 0
        self._stored: Step | None = None
        self._priorities = SumTree(self._size)
        self._top_priority = MIN_PRIORITY**alpha
        self._rng = np.random.default_rng(seed)

    @property
    def ready(self) -> bool:
        """Whether there is a window to draw."""
        return self._priorities.total > 0

    def add(self, step: Step) -> None:
        """Store a step of each environment, over the oldest if the replay is full."""
        if self._stored is None:
            self._stored = Step(*(np.zeros((self._size, *x.shape[1:]), x.dtype) for x in step))
        newest = (self._added + np.arange(self.envs)) % self._size
        for stored, part in zip(self._stored, step, strict=True):
            stored[newest] = part
        self._added += self.envs
        self._priorities[newest] = 0.0
        complete = (newest - self.window * self.envs) % self._size
        self._priorities[complete] = self._top_priority * self._stored.acted[complete]

    def sample(self, size: int) -> Sample:
        """Draw `size` windows, one from each equal share of the total priority."""
        if self._stored is None or not self.ready:
            raise UserError(f"the replay holds no complete window of {self.window} steps yet")
        start = self._priorities.find((np.arange(size) + self._rng.random(size)) / size)
        offset = np.arange(self.window + 1)
        acted = self._stored.acted[(start[:, None] + offset[:-1] * self.envs) % self._size]
        mask = np.logical_and.accumulate(acted, axis=1)
        # Padding repeats the episode's last observation, so nothing of the next episode shows.
        offset = np.minimum(offset, mask.sum(axis=1, keepdims=True))
        index = (start[:, None] + offset * self.envs) % self._size
        steps = index[:, :-1]
        weight = self._priorities[start] ** -self.beta
        batch = Batch(
            observation=torch.from_numpy(self._stored.observation[index[:, : self.frames]]),
            action=torch.from_numpy(self._stored.action[steps]),
            reward=torch.from_numpy(self._stored.reward[steps]),
            terminated=torch.from_numpy(self._stored.terminated[steps]),
            mask=torch.from_numpy(mask),
            policy=torch.from_numpy(self._stored.policy[steps]),
            value=torch.from_numpy(self._stored.value[index]),
            weight=torch.from_numpy(weight / weight.max()).float(),
        )
        return Sample(batch, start)

    def prioritize(self, windows: NDArray[np.int64], error: NDArray[Any]) -> None:
        """Set the priorities of sampled `windows` from how badly each was predicted."""
        if not np.isfinite(error).all():
            raise UserError("a priority is not finite: the learner has diverged")
        priority = (np.abs(error, dtype=np.float64) + MIN_PRIORITY) ** self.alpha
        self._top_priority = max(self._top_priority, priority.max())
        # A window that was overwritten since it was drawn must stay out of reach.
        self._priorities[windows] = priority * (self._priorities[windows] > 0)
