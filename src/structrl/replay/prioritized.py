from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from structrl.errors import UserError, require_at_least, require_fraction
from structrl.machine import free_memory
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
    legal: NDArray[np.bool_]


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

    Examples:
        >>> replay = PrioritizedReplay(envs=1, window=4)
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
        self._priorities = SumTree(1)
        self._top_priority = MIN_PRIORITY**alpha
        self._rng = np.random.default_rng(seed)

    @property
    def ready(self) -> bool:
        """Whether there is a window to draw."""
        return self._priorities.total > 0

    @property
    def held(self) -> range:
        """Which calls of `add` are still stored, counted from 0."""
        return range(max(self._added - self._size // self.envs, 0), self._added)

    def reserve(self, step: Step, memory: State | None = None) -> Step:
        """Make room for steps like this one, or refuse if a full replay would not fit in memory."""
        parts: tuple[Any, ...] = (*step, *(() if memory is None else tensors(memory)))
        self.step_bytes = sum(part.nbytes for part in parts)
        # The sum tree takes up to 32 bytes a row.
        needed, free = self._size * (self.step_bytes // self.envs + 32), free_memory()
        if needed > free:
            raise UserError(
                f"a replay of {self._size:,} steps needs {needed / 1e9:,.1f} GB, and "
                f"{free / 1e9:,.1f} GB is free. Lower replay.capacity"
            )
        self._priorities = SumTree(self._size)
        self._stored = Step(*(np.zeros((self._size, *x.shape[1:]), x.dtype) for x in step))
        if memory is not None:
            self._memory = map_state(
                lambda part: part.new_zeros((self._size, *part.shape[1:]), device="cpu"), memory
            )
        return self._stored

    def add(self, step: Step, memory: State | None = None) -> None:
        """Store a step of each environment, over the oldest if the replay is full.

        `memory` is that of a belief agent's carry, once it has acted on the step's observation.
        """
        if self._stored is None:
            self._stored = self.reserve(step, memory)
        newest = self._later(np.arange(self.envs), self._added)
        for name, part in step._asdict().items():
            getattr(self._stored, name)[newest] = part
        if memory is not None and self._memory is not None:
            for stored, part in zip(tensors(self._memory), tensors(memory), strict=True):
                stored[newest[0] : newest[-1] + 1] = part.detach()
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
        rows = dict.fromkeys(per_step, index[:, :-1].copy()) | {
            "observation": index[:, : self.frames],
            "legal": index,
            "value": index,
            "episode": start,
        }
        # `take` copies whole rows, which is faster than indexing.
        parts = {name: getattr(self._stored, name).take(at, axis=0) for name, at in rows.items()}
        parts |= {"mask": mask, "weight": (weight / weight.max()).astype(np.float32)}
        tensor_parts: dict[str, Any] = {name: torch.from_numpy(x) for name, x in parts.items()}
        batch = Batch(**tensor_parts)
        if self._memory is not None:
            before = self._later(start, -1)
            memory = map_state(
                lambda part: part.index_select(0, torch.from_numpy(before)), self._memory
            )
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

    def state_dict(self) -> dict[str, Any]:
        """All but the rows, which `read` gives in pieces."""
        return {
            "added": self._added,
            "priorities": self._priorities[np.arange(self._size)],
            "top_priority": self._top_priority,
            "generator": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._added, self._top_priority = state["added"], state["top_priority"]
        self._priorities[np.arange(self._size)] = np.asarray(state["priorities"])
        self._rng.bit_generator.state = state["generator"]

    def read(self, start: int, stop: int) -> list[Tensor]:
        """What a stretch of `held` stored."""
        rows = self._rows(start, stop)
        return [column[rows] for column in self._columns()]

    def write(self, start: int, stop: int, columns: list[Tensor]) -> None:
        """Put back what `read` gave, oldest first, once there is room for it."""
        rows = self._rows(start, stop)
        for column, part in zip(self._columns(), columns, strict=True):
            column[rows] = part

    def _rows(self, start: int, stop: int) -> Tensor:
        return torch.arange(start * self.envs, stop * self.envs) % self._size

    def _columns(self) -> list[Tensor]:
        memory = () if self._memory is None else tensors(self._memory)
        return [*map(torch.from_numpy, self._stored or ()), *memory]

    def _starts_window(self, stored: Step, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        return stored.acted[rows]

    def _later(self, rows: NDArray[np.int64], steps: NDArray[np.int64] | int) -> NDArray[np.int64]:
        """The rows that hold the same environments, `steps` later."""
        return (rows + steps * self.envs) % self._size
