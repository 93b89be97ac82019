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
        states = {name: x.bit_generator.state for name, x in self._generators().items()}
        self._start, self._earned = {"seed": seed, "generators": states}, 0.0
        self._actions: list[int] = []
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if result := self._replayed:
            self._replayed = None
            return result
        self._actions.append(int(action))
        result = self.env.step(action)
        self._earned += float(result[1])
        return result

    def record(self) -> dict[str, Any]:
        return self._start | {"actions": np.array(self._actions, np.int64), "earned": self._earned}

    def replay(
        self, seed: int | None, generators: dict[str, Any], actions: Any, earned: float
    ) -> bool:
        """Play a record, and say if it paid the same. The next `step` reports where it led."""
        for name, generator in self._generators().items():
            generator.bit_generator.state = generators.get(name, generator.bit_generator.state)
        observation, info = self.reset(seed=seed)
        result: Any = observation, 0.0, False, False, info
        for action in np.asarray(actions):
            if result[2] or result[3]:
                break
            result = self.step(action)
        self._replayed = result
        return (self._earned, len(self._actions)) == (earned, len(actions))

    def _generators(self) -> dict[str, np.random.Generator]:
        attributes = vars(self.unwrapped).items()
        return {name: x for name, x in attributes if isinstance(x, np.random.Generator)}


class RecordedVectorEnv(SyncVectorEnv):
    """Its state is restored exactly if each episode follows from its generators and the actions."""

    def __init__(self, make: Callable[[], gym.Env[Any, Any]], count: int) -> None:
        super().__init__([lambda: Recorded(make())] * count)

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": list(self.call("record"))}

    def load_state_dict(self, state: dict[str, Any]) -> Any:
        """Return the observation that the environments now show, or `None` if they differ."""
        self.reset()
        envs: Any = self.envs
        alike = [env.replay(**x) for env, x in zip(envs, state["episodes"], strict=True)]
        observation = self.step(create_empty_array(self.single_action_space, self.num_envs))[0]
        return observation if all(alike) else None
