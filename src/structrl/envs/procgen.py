"""Procgen's games, in easy mode, through envpool."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from structrl.errors import UserError, whole

Array = NDArray[Any]

_LEVELS = 2**31 - 1


class ProcgenVectorEnv(VectorEnv[Array, Array, Array]):
    """From Cobbe et al., Leveraging Procedural Generation to Benchmark Reinforcement Learning.

    `info` holds each game's `level`, and `is_success` where an episode has ended.

    Args:
        game: envpool's id for it.
        levels: How many levels to draw from, or `None` for all of them.
        level_seed: Picks those levels.
        frame_skip: The frames for which each action is held. Their rewards are summed.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        levels: int | None = None,
        level_seed: int = 0,
        frame_skip: int = 4,
    ) -> None:
        try:
            import envpool
        except ImportError as error:
            raise UserError(
                f"Procgen needs the extra 'procgen', and Qt 5 (Debian's libqt5gui5): {error}"
            ) from error
        count = 0 if levels is None else whole("levels", levels, 1)
        first = level_seed * count % (_LEVELS - count)
        options = {"num_levels": count, "start_level": first, "channel_first": False}
        self._make: Any = lambda seed: envpool.make_gymnasium(
            game, num_envs=num_envs, seed=seed, **options
        )
        self._pool: Any = None
        self.frame_skip = whole("frame_skip", frame_skip, 1)
        self.num_envs = num_envs
        self.single_observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.single_action_space = gym.spaces.Discrete(15)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.close_extras()
        # A pool takes its seed only when it is made.
        self._pool = self._make(int(self.np_random.integers(2**30)))
        frames, info = self._pool.reset()
        self._ended = np.zeros(self.num_envs, bool)
        return frames, {"level": info["level_seed"]}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        frames = np.empty((self.num_envs, 64, 64, 3), np.uint8)
        reward, level = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        terminated, truncated, won = np.zeros((3, self.num_envs), bool)
        held = np.arange(self.num_envs, dtype=np.int32)
        for _ in range(self.frame_skip):
            shown, earned, *ends, info = self._pool.step(np.asarray(actions)[held], held)
            which = info["env_id"]
            frames[which], (terminated[which], truncated[which]) = shown, ends
            reward[which] += earned
            won[which] = info["prev_level_complete"]
            # By an episode's last step, the game has drawn its next level already.
            level[which] = np.where(ends[0] | ends[1], info["prev_level_seed"], info["level_seed"])
            held = np.flatnonzero(~(terminated | truncated | self._ended)).astype(np.int32)
            if not len(held):
                break
        self._ended = terminated | truncated
        info = {"level": level, "is_success": won & self._ended}
        return frames, reward, terminated, truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        if self._pool is not None:
            self._pool.close()
