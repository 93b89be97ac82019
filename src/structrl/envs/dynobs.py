"""DynObs as Gymnasium environments: cross a floor of drifting obstacles to reach the goal."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from structrl.envs.dynobs_rules import FRAME_SHAPE, MOVES, Array, Boards

_BOARD_STATE = ("agent", "goal_row", "obstacle_rows", "colours", "steps")


class DynObsEnv(gym.Env[Array, Any]):
    """One game of DynObs (Alver & Precup, Section 4.1).

    Args:
        collect: Whether yellow must be picked up on the way.
        levels: How many levels to draw from, or `None` for all of them.
        level_seed: Picks those levels. The seed of `reset` does not change them.
        render_mode: `"rgb_array"` or `None`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        collect: bool = False,
        levels: int | None = None,
        level_seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        self.boards = Boards(1, collect, levels, level_seed)
        self.render_mode = render_mode
        self.observation_space, self.action_space = _spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.boards.restart(np.arange(1), self.np_random)
        return self.boards.frames()[0], {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        outcome = self.boards.step(np.array([action]), self.np_random)
        won, terminated, truncated = (bool(flag[0]) for flag in outcome)
        return self.boards.frames()[0], float(won), terminated, truncated, {"is_success": won}

    def render(self) -> Any:
        return self.boards.frames()[0] if self.render_mode else None

    def segmentation(self) -> Array:
        """The true object of each pixel `[64,64]`, 0 for background. For evaluation only."""
        return np.asarray(self.boards.segmentation()[0])


class DynObsVectorEnv(VectorEnv[Array, Array, Array]):
    """`num_envs` games of `DynObsEnv` in one set of arrays. A game resets on its next step."""

    metadata = {**DynObsEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        collect: bool = False,
        levels: int | None = None,
        level_seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        self.boards = Boards(num_envs, collect, levels, level_seed)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space, self.single_action_space = _spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.boards.restart(np.arange(self.num_envs), self.np_random)
        self._ended[:] = False
        return self.boards.frames(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        playing = ~self._ended
        outcome = self.boards.step(np.asarray(actions), self.np_random)
        won, terminated, truncated = (flag & playing for flag in outcome)
        self.boards.restart(np.flatnonzero(self._ended), self.np_random)
        self._ended = terminated | truncated
        info = {"is_success": won, "_is_success": playing}
        return self.boards.frames(), won.astype(float), terminated, truncated, info

    def render(self) -> Any:
        return tuple(self.boards.frames()) if self.render_mode else None

    def segmentation(self) -> Array:
        """The true object of each pixel `[num_envs,64,64]`, 0 for background."""
        return self.boards.segmentation()

    def state_dict(self) -> dict[str, Any]:
        boards = {name: getattr(self.boards, name) for name in _BOARD_STATE}
        return {**boards, "ended": self._ended, "generator": self.np_random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> Array:
        """Return the observation that the games now show."""
        for name in _BOARD_STATE:
            getattr(self.boards, name)[:] = state[name]
        self._ended[:] = state["ended"]
        self.np_random.bit_generator.state = state["generator"]
        return self.boards.frames()


def _spaces() -> tuple[gym.Space[Array], gym.Space[Any]]:
    return gym.spaces.Box(0, 255, FRAME_SHAPE, np.uint8), gym.spaces.Discrete(len(MOVES))
