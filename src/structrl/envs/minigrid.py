"""MiniGrid: its view as an observation, and DoorKey with distractors."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import Key
from minigrid.envs.doorkey import DoorKeyEnv
from numpy.typing import NDArray

from structrl.envs.sight import hasten
from structrl.errors import UserError, whole

Cell = tuple[int, int]

_CELL = len(OBJECT_TO_IDX), len(COLOR_TO_IDX), len(STATE_TO_IDX)


class View(gym.Wrapper[Any, Any, Any, Any]):
    """Show only the view, as symbols (object, colour, state), and report success."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        hasten(env.unwrapped)
        space: Any = env.observation_space
        symbols = np.broadcast_to(_CELL, space["image"].shape)
        self.observation_space = gym.spaces.MultiDiscrete(symbols, np.uint8)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        return observation["image"], info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            info = info | {"is_success": terminated and float(reward) > 0}
        return observation["image"], reward, terminated, truncated, info


class DistractedDoorKey(DoorKeyEnv):
    """DoorKey with grey keys that open nothing. They never bar the way to the key or the goal.

    Args:
        size: The side of the grid, walls included.
        distractors: How many grey keys to scatter, anew in each episode.
    """

    def __init__(self, size: int = 8, distractors: int = 0, **kwargs: Any) -> None:
        size, distractors = whole("size", size, 5), whole("distractors", distractors, 0)
        # Many more would seldom leave a way through.
        if distractors > (room := max((size - 2) * (size - 6) // 2, 0)):
            raise UserError(f"a grid of size {size} holds {room} distractors, not {distractors}")
        super().__init__(size=size, **kwargs)
        self.distractors = distractors

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)  # type: ignore[no-untyped-call]
        if not self.distractors:
            return
        things = {(x, y): self.grid.get(x, y) for x in range(width) for y in range(height)}
        walkable = {cell for cell, thing in things.items() if not thing or thing.type != "wall"}
        needed = {cell for cell in walkable if things[cell]}
        start = int(self.agent_pos[0]), int(self.agent_pos[1])
        free, placed = sorted(walkable - needed - {start}), 0
        for index in self.np_random.permutation(len(free)):
            if needed <= _reachable(start, walkable - {free[index]}):
                walkable.remove(free[index])
                self.put_obj(Key("grey"), *free[index])
                if (placed := placed + 1) == self.distractors:
                    return
        self._gen_grid(width, height)


def _reachable(start: Cell, walkable: set[Cell]) -> set[Cell]:
    found, frontier = {start}, [start]
    while frontier:
        x, y = frontier.pop()
        beside = {(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)} & walkable - found
        found |= beside
        frontier += beside
    return found


def is_view(symbols: tuple[int, ...] | None) -> bool:
    return symbols is not None and symbols == _CELL * (len(symbols) // len(_CELL))


def draw_view(view: NDArray[Any]) -> NDArray[np.uint8]:
    """Draw a view `[side, side, 3]`, or the nearest symbols to a prediction of one."""
    # The last kind of object is the agent, which no view holds.
    symbols = view.round().clip(0, np.subtract(_CELL, (2, 1, 1))).astype(np.uint8)
    grid, seen = Grid.decode(symbols)
    return grid.render(16, (len(view) // 2, len(view) - 1), 3, seen)
