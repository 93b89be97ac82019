"""MiniGrid's own observation, made without copying and turning a grid at each step."""

from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from minigrid.core.constants import DIR_TO_VEC, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import Wall
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

_WALL = Wall()
_EMPTY = bytes((OBJECT_TO_IDX["empty"], 0, 0, True))


def hasten(env: Any) -> None:
    """Replace `gen_obs`, unless the environment has its own way of seeing."""
    for name in ("gen_obs", "gen_obs_grid", "get_view_exts"):
        if getattr(getattr(env, name, None), "__func__", None) is not getattr(MiniGridEnv, name):
            return
    env.gen_obs = partial(_observe, env)


def _observe(env: Any) -> dict[str, Any]:
    grid, side, (x, y) = env.grid, env.agent_view_size, env.agent_pos
    if type(grid) is not Grid:
        return MiniGridEnv.gen_obs(env)  # type: ignore[no-any-return, no-untyped-call]
    window = _window(grid.width, grid.height, int(x), int(y), env.agent_dir, side)
    looks = [
        _EMPTY if cell is None else _wall(cell.color) if type(cell) is Wall else _look(cell)
        for cell in window([*grid.grid, _WALL])
    ]
    # The agent's own cell shows what it carries, but hides only what the cell would.
    own = side // 2 * side + side - 1
    looks[own] = (_EMPTY if env.carrying is None else _look(env.carrying))[:3] + looks[own][3:]
    image = _image(b"".join(looks), side, env.see_through_walls).copy()
    return {"image": image, "direction": env.agent_dir, "mission": env.mission}


def _look(cell: Any) -> bytes:
    """A cell's three symbols, and whether it can be seen through."""
    return bytes((*cell.encode(), bool(cell.see_behind())))


@cache
def _wall(color: str) -> bytes:
    return _look(Wall(color))


@lru_cache(maxsize=2**14)
def _image(looks: bytes, side: int, see_through_walls: bool) -> NDArray[np.uint8]:
    symbols = np.frombuffer(looks, np.uint8).reshape(side, side, 4)[..., :3]
    return symbols if see_through_walls else symbols * _seen(looks[3::4], side)


@lru_cache(maxsize=2**14)
def _window(width: int, height: int, x: int, y: int, direction: int, side: int) -> Any:
    """What picks the view's cells from the grid's list, whose last stands for all outside it."""
    (dx, dy), (column, row) = DIR_TO_VEC[direction], np.indices((side, side))
    ahead, right = side - 1 - row, column - side // 2
    xs, ys = x + dx * ahead - dy * right, y + dy * ahead + dx * right
    inside = (xs >= 0) & (xs < width) & (ys >= 0) & (ys < height)
    return itemgetter(*np.where(inside, ys * width + xs, -1).ravel().tolist())


@lru_cache(maxsize=2**14)
def _seen(clear: bytes, side: int) -> NDArray[np.uint8]:
    grid = Grid(side, side)
    for cell, is_clear in enumerate(clear):
        grid.set(*divmod(cell, side), None if is_clear else _WALL)
    return grid.process_vis((side // 2, side - 1)).astype(np.uint8)[..., None].repeat(3, axis=2)
