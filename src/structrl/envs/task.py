from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

from structrl.errors import UserError

Envs: TypeAlias = VectorEnv[Any, Any, Any]
Split: TypeAlias = Literal["train", "test"]


@dataclass(frozen=True)
class Task:
    """A Gymnasium environment, and which of its levels are for training.

    Args:
        id: A Gymnasium id.
        kwargs: Passed to the environment.
        levels: How many levels to train on, for an environment that takes `levels` and
            `level_seed`. The test draws from all of them.
    """

    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    levels: int | None = None

    def __post_init__(self) -> None:
        if self.levels is not None and self.kwargs.keys() & {"levels", "level_seed"}:
            raise UserError("kwargs must not choose levels: set task.levels and training.seed")

    def make(self, count: int, split: Split, level_seed: int) -> Envs:
        """Make `count` environments, natively vectorised if the task offers that."""
        if split not in ("train", "test"):
            raise UserError(f"split must be 'train' or 'test', not {split!r}")
        limited = split == "train" and self.levels is not None
        levels = {"levels": self.levels, "level_seed": level_seed} if limited else {}
        try:
            envs = gym.make_vec(self.id, count, None, None, None, **self.kwargs | levels)
        except (gym.error.Error, ImportError, TypeError) as error:
            raise UserError(f"cannot make {self.id}: {error}") from error
        actions, observations = envs.single_action_space, envs.single_observation_space
        if not isinstance(actions, gym.spaces.Discrete) or actions.start != 0:
            raise UserError(f"{self.id} must have Discrete actions from 0, not {actions}")
        if not isinstance(observations, gym.spaces.Box):
            raise UserError(f"{self.id} must have Box observations, not {observations}")
        autoreset = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        if AutoresetMode(autoreset) != AutoresetMode.NEXT_STEP:
            raise UserError(f"{self.id} must reset on the next step, not by {autoreset}")
        return envs
