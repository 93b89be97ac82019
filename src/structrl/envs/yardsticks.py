"""Scripted DynObs players to measure an agent against. Like an agent, they see only frames."""

from collections.abc import Callable

import numpy as np

from structrl.envs import dynobs_rules as rules
from structrl.envs.dynobs_rules import DOWN, MOVES, RIGHT, SIDE, UP, Array

_DEADLY = (rules.ORANGE, rules.CYAN, rules.PINK, rules.PURPLE)


def random(seed: int = 0) -> Callable[[Array], Array]:
    """Make a player that takes each action with even odds."""
    rng = np.random.default_rng(seed)
    return lambda frames: rng.integers(len(MOVES), size=len(frames))


def obstacle_blind(frames: Array) -> Array:
    """Go right to the last column, then to the goal."""
    floor = _floor(frames)
    row, column = _find(floor, rules.AGENT)
    goal_row, _ = _find(floor, rules.GOAL)
    return np.where(column < SIDE - 1, RIGHT, np.where(goal_row < row, UP, DOWN))


def careful(frames: Array) -> Array:
    """Make for the goal, but step on no cell that could be hit. It does not seek yellow."""
    floor = _floor(frames)
    deadly = np.pad(np.isin(floor, _DEADLY), ((0, 0), (1, 1), (0, 0)))
    exposed = deadly[:, :-2] | deadly[:, 1:-1] | deadly[:, 2:]
    goal_row, _ = _find(floor, rules.GOAL)
    agent = np.stack(_find(floor, rules.AGENT), axis=1)
    row, column = (agent + MOVES[:, None]).clip(0, SIDE - 1).transpose(2, 0, 1)
    board = np.arange(len(frames))
    blocked = exposed[board, row, np.minimum(column + 1, SIDE - 1)]
    # By falling importance: be safe, get right, have a free way ahead, and near the goal's row.
    cost = 100 * exposed[board, row, column] - 9 * column + 2.5 * blocked + abs(row - goal_row)
    return np.asarray(cost.argmin(axis=0))


def _floor(frames: Array) -> Array:
    """Name what is on each cell of the floor: `[B,6,6]`."""
    cells = frames[:, :: rules.CELL, :: rules.CELL][:, 1:-1, 1:-1]
    return np.asarray((cells[..., None, :] == rules.PALETTE).all(axis=-1).argmax(axis=-1))


def _find(floor: Array, thing: int) -> tuple[Array, Array]:
    return np.divmod((floor == thing).reshape(len(floor), -1).argmax(axis=1), SIDE)
