"""Saving any environment's state as data: how its episode was drawn, and the actions since."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.vector.utils import create_empty_array


class Recorded(gym.Wrapper[Any, Any, Any, Any]):
    """An environment that can play its current episode again."""

    _replayed: tuple[Any, SupportsFloat, bool, bool, dict[str, Any]] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._generator = seed, self.np_random.bit_generator.state
        self._actions: list[int] = []
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if result := self._replayed:
            self._replayed = None
            return result
        self._actions.append(int(action))
        return self.env.step(action)

    def record(self) -> dict[str, Any]:
        actions = np.array(self._actions, np.int64)
        return {"seed": self._seed, "generator": self._generator, "actions": actions}

    def replay(self, seed: int | None, generator: dict[str, Any], actions: Any) -> None:
        """Play a record. The next `step` only reports where that has led."""
        self.np_random.bit_generator.state = generator
        observation, info = self.reset(seed=seed)
        result: Any = observation, 0.0, False, False, info
        for action in np.asarray(actions):
            if result[2] or result[3]:
                break
            result = self.step(action)
        self._replayed = result


class RecordedVectorEnv(SyncVectorEnv):
    """Its state is restored exactly if each episode follows from `np_random` and the actions."""

    def __init__(self, make: Callable[[], gym.Env[Any, Any]], count: int) -> None:
        super().__init__([lambda: Recorded(make())] * count)

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": list(self.call("record"))}

    def load_state_dict(self, state: dict[str, Any]) -> Any:
        """Return the observation that the environments now show."""
        self.reset()
        envs: Any = self.envs
        for env, episode in zip(envs, state["episodes"], strict=True):
            env.replay(**episode)
        return self.step(create_empty_array(self.single_action_space, self.num_envs))[0]
