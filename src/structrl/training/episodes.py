from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from structrl.envs.task import Envs
from structrl.errors import UserError
from structrl.spaces import Spaces
from structrl.training import generators

_PROGRESS = ("reward", "playing", "steps", "_totals", "legal")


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
        self.spaces = Spaces(envs.single_observation_space, envs.single_action_space)
        self.reward = np.zeros(envs.num_envs, np.float32)
        """What the step to `observation` earned."""
        self.playing = np.ones(envs.num_envs, bool)
        """False where `observation` is an episode's last, so that the next step only resets."""
        self.steps = np.zeros(envs.num_envs, np.int64)
        """How far `observation` is from its episode's start."""
        self._totals = np.zeros(envs.num_envs)
        self.observation, info = envs.reset(seed=seed)
        self.legal = self._legal(info)
        """`[envs, actions]`, from `info["action_mask"]`."""

    @property
    def first(self) -> NDArray[np.bool_]:
        return np.equal(self.steps, 0)

    def packed(self) -> NDArray[Any]:
        """The observation as a replay stores it. An environment may draw over its own."""
        return self.spaces.pack(self.observation).numpy().copy()

    def step(self, action: NDArray[np.int64]) -> Outcome:
        self.observation, reward, terminated, truncated, info = self.envs.step(action)
        if not np.isfinite(reward).all():
            value = reward[~np.isfinite(reward)][0]
            raise UserError(f"the task gave a reward of {value}, so the value loss is not finite")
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
        self.legal = self._legal(info)
        return Outcome(terminated, finished)

    def state_dict(self) -> dict[str, Any]:
        envs = self.envs.state_dict() if hasattr(self.envs, "state_dict") else None
        progress = {name: getattr(self, name) for name in _PROGRESS}
        return {"envs": envs, "observation": self.packed(), **progress}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Return whether the environments show what they showed. If not, they need a reset."""
        for name in _PROGRESS:
            setattr(self, name, state[name].numpy())
        if state["envs"] is None or not hasattr(self.envs, "load_state_dict"):
            return False
        before = generators.fingerprint()
        self.observation = self.envs.load_state_dict(state["envs"])
        # What an episode drew from a global generator is gone, even if it does not show.
        if self.observation is None or generators.fingerprint() != before:
            return False
        return torch.equal(self.spaces.pack(self.observation), state["observation"])

    def _legal(self, info: dict[str, Any]) -> NDArray[np.bool_]:
        legal = np.ones((self.envs.num_envs, self.spaces.actions), bool)
        if "action_mask" not in info:
            return legal
        given = np.flatnonzero(info.get("_action_mask", legal[:, 0]))
        masks = np.array(list(info["action_mask"][given]), bool)
        if masks.shape != legal[given].shape:
            raise UserError(
                f"action_mask must have {self.spaces.actions} entries, not {list(masks.shape[1:])}"
            )
        legal[given] = masks
        stuck = ~legal.any(axis=1)
        if (stuck & self.playing).any():
            raise UserError("action_mask allows no action, though the episode has not ended")
        legal[stuck] = True
        return legal


def mean_return(episodes: list[Episode]) -> float:
    return float(np.mean([episode.total_reward for episode in episodes]))


def success_rate(episodes: list[Episode]) -> float | None:
    """The share of successes, or `None` for a task with no notion of success."""
    if all(episode.success is None for episode in episodes):
        return None
    return float(np.mean([bool(episode.success) for episode in episodes]))
