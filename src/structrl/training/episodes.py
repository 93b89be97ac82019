from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structrl.envs.task import Envs


class Episode(NamedTuple):
    env: int
    total_reward: float
    success: bool | None
    """The last step's `info["is_success"]`, if there is one."""


class Outcome(NamedTuple):
    terminated: NDArray[np.bool_]
    finished: list[Episode]


class Playthrough:
    """Steps a vector environment, and keeps count of its episodes."""

    def __init__(self, envs: Envs, seed: int) -> None:
        self.envs = envs
        self.observation: NDArray[Any] = envs.reset(seed=seed)[0]
        self.reward = np.zeros(envs.num_envs, np.float32)
        """What the step to `observation` earned."""
        self.playing = np.ones(envs.num_envs, bool)
        """False where `observation` is an episode's last, so that the next step only resets."""
        self.steps = np.zeros(envs.num_envs, np.int64)
        """How far `observation` is from its episode's start."""
        self._totals = np.zeros(envs.num_envs)

    @property
    def first(self) -> NDArray[np.bool_]:
        return np.equal(self.steps, 0)

    def step(self, action: NDArray[np.int64]) -> Outcome:
        self.observation, reward, terminated, truncated, info = self.envs.step(action)
        self.reward = reward.astype(np.float32)
        self.steps = (self.steps + 1) * self.playing
        ended = terminated | truncated
        self._totals += reward * self.playing
        success = info.get("is_success")
        finished = [
            Episode(env, self._totals[env].item(), None if success is None else bool(success[env]))
            for env in np.flatnonzero(ended).tolist()
        ]
        self._totals[ended] = 0
        self.playing = ~ended
        return Outcome(terminated, finished)


def mean_return(episodes: list[Episode]) -> float:
    return float(np.mean([episode.total_reward for episode in episodes]))


def success_rate(episodes: list[Episode]) -> float | None:
    """The share of successes, or `None` for a task with no notion of success."""
    if all(episode.success is None for episode in episodes):
        return None
    return float(np.mean([bool(episode.success) for episode in episodes]))
