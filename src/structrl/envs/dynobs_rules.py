"""The rules of DynObs, for many boards at once.

Rows and columns count from the floor's top left corner. Obstacle i lives in column i + 1.
"""

from itertools import permutations
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structrl.errors import UserError

type Array = NDArray[Any]

SIDE = 6
CELL = 8
OBSTACLES = SIDE - 2
TIME_LIMIT = 50
FRAME_SHAPE = ((SIDE + 2) * CELL, (SIDE + 2) * CELL, 3)

UP, RIGHT, DOWN, LEFT = range(4)
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])

FLOOR, WALL, AGENT, GOAL, ORANGE, CYAN, PINK, PURPLE, YELLOW = range(9)
PALETTE = np.array(
    [
        (0, 0, 0),
        (100, 100, 100),
        (255, 0, 0),
        (0, 255, 0),
        (255, 140, 0),
        (0, 255, 255),
        (255, 105, 180),
        (140, 40, 220),
        (255, 255, 0),
    ],
    dtype=np.uint8,
)
_PIXEL_ROWS = np.tile(PALETTE, CELL)
_OBSTACLE_COLUMNS = np.arange(1, OBSTACLES + 1)


class Boards:
    """The state of `count` games."""

    def __init__(self, count: int, collect: bool, levels: int | None, level_seed: int) -> None:
        self.collect = collect
        orders = permutations((ORANGE, CYAN, PINK, PURPLE, YELLOW), OBSTACLES)
        self._colourings = np.array([order for order in orders if YELLOW in order or not collect])
        # A level is a number whose digits are a colouring, and a starting row for each object.
        self._digits = (len(self._colourings),) + (SIDE,) * (2 + OBSTACLES)
        total = prod(self._digits)
        if levels is not None and not 1 <= levels <= total:
            raise UserError(f"levels must be between 1 and {total}, not {levels}")
        self._levels: Any = (
            total
            if levels is None
            else np.random.default_rng(level_seed).choice(total, levels, replace=False)
        )
        self.agent = np.zeros((count, 2), int)
        self.goal_row = np.zeros(count, int)
        self.obstacle_rows = np.zeros((count, OBSTACLES), int)
        self.colours = np.zeros((count, OBSTACLES), int)
        self.steps = np.zeros(count, int)

    def restart(self, which: Array, rng: np.random.Generator) -> None:
        """Draw a new level for each board whose index is in `which`."""
        level = rng.choice(self._levels, len(which))
        colouring, agent_row, goal_row, *obstacle_rows = np.unravel_index(level, self._digits)
        self.agent[which, 0] = agent_row
        self.agent[which, 1] = 0
        self.goal_row[which] = goal_row
        self.obstacle_rows[which] = np.transpose(obstacle_rows)
        self.colours[which] = self._colourings[colouring]
        self.steps[which] = 0

    def step(self, action: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Move every agent, then every obstacle. Return who won, terminated and was truncated."""
        if action.shape != self.steps.shape or not np.isin(action, range(len(MOVES))).all():
            raise UserError(f"each of {len(self.steps)} actions must be 0, 1, 2 or 3, not {action}")
        self.agent = (self.agent + MOVES[action]).clip(0, SIDE - 1)
        touched = self._touching()
        drift = 2 * rng.integers(2, size=self.obstacle_rows.shape) - 1
        self.obstacle_rows = (self.obstacle_rows + drift).clip(0, SIDE - 1)
        touched |= self._touching()
        self.steps += 1

        harmless = (self.colours == YELLOW) | (self.colours == FLOOR)
        won = arrived = (self.agent[:, 0] == self.goal_row) & (self.agent[:, 1] == SIDE - 1)
        if self.collect:
            self.colours[touched & harmless] = FLOOR
            won = arrived & (self.colours != YELLOW).all(axis=1)
        terminated = arrived | (touched & ~harmless).any(axis=1)
        return won, terminated, (self.steps >= TIME_LIMIT) & ~terminated

    def frames(self) -> Array:
        """Draw each board, as uint8 `[count,64,64,3]`."""
        cells = self._cells()
        rows = _PIXEL_ROWS.take(cells, axis=0).reshape(len(cells), SIDE + 2, -1)
        return rows.repeat(CELL, axis=1).reshape(-1, *FRAME_SHAPE)

    def segmentation(self) -> Array:
        """Label each pixel `[count,64,64]` by its object. Wall and floor are 0."""
        cells = self._cells()
        return np.where(cells == WALL, FLOOR, cells).repeat(CELL, axis=1).repeat(CELL, axis=2)

    def _touching(self) -> Array:
        row, column = self.agent[:, :1], self.agent[:, 1:]
        return np.asarray((row == self.obstacle_rows) & (column == _OBSTACLE_COLUMNS))

    def _cells(self) -> Array:
        board = np.arange(len(self.steps))
        cells = np.full((len(board), SIDE + 2, SIDE + 2), WALL, np.uint8)
        floor = cells[:, 1:-1, 1:-1]
        floor[:] = FLOOR
        floor[board, self.goal_row, -1] = GOAL
        floor[board[:, None], self.obstacle_rows, _OBSTACLE_COLUMNS] = self.colours
        floor[board, self.agent[:, 0], self.agent[:, 1]] = AGENT
        return cells
