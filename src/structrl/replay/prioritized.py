from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from structrl.errors import UserError, require_at_least, require_fraction
from structrl.protocols import Batch, Carry, State
from structrl.replay.sum_tree import SumTree
from structrl.states import map_state, tensors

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
    step: NDArray[np.int64]
    """From the episode's start."""
    episode: NDArray[np.int64]
    bonus: NDArray[np.float32]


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
        if capacity < (least := envs * (window + 3)):
            raise UserError(
                f"capacity must be at least {least} for {envs} environments "
                f"and windows of {window} steps, not {capacity}"
            )
        self.envs, self.window, self.alpha, self.beta = envs, window, alpha, beta
        self.frames = window + 1 if frames is None else frames
        self._size = capacity // envs * envs
        self._added = 0
        self._stored: Step | None = None
        self._memory: State | None = None
        self._priorities = SumTree(self._size)
        self._top_priority = MIN_PRIORITY**alpha
        self._rng = np.random.default_rng(seed)

    @property
    def ready(self) -> bool:
        """Whether there is a window to draw."""
        return self._priorities.total > 0

    def add(self, step: Step, memory: State | None = None) -> None:
        """Store a step of each environment, over the oldest if the replay is full.

        `memory` is that of a belief agent's carry, once it has acted on the step's observation.
        """
        if self._stored is None:
            self._stored = Step(*(np.zeros((self._size, *x.shape[1:]), x.dtype) for x in step))
        newest = self._later(np.arange(self.envs), self._added)
        for name, part in step._asdict().items():
            getattr(self._stored, name)[newest] = part
        if memory is not None:
            self._remember(slice(newest[0], newest[-1] + 1), memory)
        self._added += 1
        # A window's carry is in the row before it, which the oldest row has just lost.
        self._priorities[self._later(newest, 1)] = 0.0
        complete = self._later(newest, -self.window)
        self._priorities[complete] = self._top_priority * self._starts_window(
            self._stored, complete
        )

    def sample(self, size: int) -> Sample:
        """Draw `size` windows, one from each equal share of the total priority."""
        if self._stored is None or not self.ready:
            raise UserError(f"the replay holds no complete window of {self.window} steps yet")
        start = self._priorities.find((np.arange(size) + self._rng.random(size)) / size)
        offset = np.arange(self.window + 1)
        acted = self._stored.acted[self._later(start[:, None], offset[:-1])]
        mask = np.logical_and.accumulate(acted, axis=1)
        # Padding repeats the episode's last observation, so nothing of the next episode shows.
        index = self._later(start[:, None], np.minimum(offset, mask.sum(axis=1, keepdims=True)))
        weight = self._priorities[start] ** -self.beta
        per_step = ("action", "reward", "terminated", "policy", "step", "bonus")
        parts = {name: getattr(self._stored, name)[index[:, :-1]] for name in per_step} | {
            "observation": self._stored.observation[index[:, : self.frames]],
            "mask": mask,
            "value": self._stored.value[index],
            "weight": (weight / weight.max()).astype(np.float32),
            "episode": self._stored.episode[start],
        }
        tensor_parts: dict[str, Any] = {name: torch.from_numpy(x) for name, x in parts.items()}
        batch = Batch(**tensor_parts)
        if self._memory is not None:
            before = self._later(start, -1)
            memory = map_state(lambda part: part[torch.from_numpy(before)], self._memory)
            batch = batch._replace(
                carry=Carry(memory, torch.from_numpy(self._stored.action[before])),
                last_reward=torch.from_numpy(self._stored.reward[before]),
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

    def _starts_window(self, stored: Step, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        return stored.acted[rows]

    def _later(self, rows: NDArray[np.int64], steps: NDArray[np.int64] | int) -> NDArray[np.int64]:
        """The rows that hold the same environments, `steps` later."""
        return (rows + steps * self.envs) % self._size

    def _remember(self, rows: slice, memory: State) -> None:
        if self._memory is None:
            self._memory = map_state(
                lambda part: part.new_zeros((self._size, *part.shape[1:]), device="cpu"), memory
            )
        for stored, part in zip(tensors(self._memory), tensors(memory), strict=True):
            stored[rows] = part.detach()
