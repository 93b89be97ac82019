"""A batch of search trees in flat arrays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

type Array = Any
"""NumPy's on the CPU, and numba's on a GPU."""
type Record = Any
type Step = Callable[..., Any]

ROOT = 0
NONE = -1


def _record(**fields: type) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


# A node also holds the edge that leads to it. Children form a linked list, so a descent costs
# nothing for actions that were never tried.
NODE = _record(
    parent=np.int32,
    first_child=np.int32,
    next_sibling=np.int32,
    action=np.int32,
    visits=np.int32,
    prior=np.float32,
    reward=np.float32,
    discount=np.float32,
    predicted_value=np.float32,
    value=np.float32,  # The mean of that, and of each return that has passed through.
    q=np.float32,
    # Most nodes stay leaves, so these wait until a descent first enters the node.
    log_total=np.float32,  # What turns its logits into log-probabilities.
    untried=np.int32,  # The best legal action that has no child yet.
    untried_prior=np.float32,
)
ROW = _record(
    simulation=np.int32,  # The one under way, from 1. It may create the node of that number.
    leaf=np.int32,  # Where it stopped.
    legal=np.int32,  # How many actions the root has.
    fault=np.int32,  # Zero, or the first unusable output that the simulator gave.
    low=np.float32,  # The range of every Q-value that the tree has held.
    high=np.float32,
)


class Rule(NamedTuple):
    """The constants of a search. Each kind leaves the other's alone."""

    max_depth: int
    gumbel: bool = False
    # pUCT
    c1: float = 0.0
    c2: float = 0.0
    min_q_range: float = 0.0
    whole_tree: bool = False
    noise_fraction: float = 0.0
    temperature: float = 0.0
    """0 takes the most visited action."""
    # Gumbel
    considered: int = 0
    gumbel_scale: float = 0.0
    c_visit: float = 0.0
    c_scale: float = 0.0


class Tree(NamedTuple):
    """One tree for each row. Nothing grows during a search."""

    nodes: Array
    """`[B, simulations + 1]` of `NODE`. Those that no link leads to hold anything."""
    rows: Array
    """`[B]` of `ROW`."""
    logits: Array
    """`[B, simulations + 2, A]`: each node's, and last the order in which the root tries them."""
    request: Array
    """`[2, B]`: the stored state to step from, as `node·B + row`, and the action to take."""
    curiosity: Array
    """`[simulations + 1]`: pUCT's weight of the prior, by a node's visits. All rows share it."""


def row_function[Function: Step](function: Function) -> Function:
    """Let compiled code call `function`, which stays a Python function too."""
    register_jitable(error_model="numpy", forceinline=True)(function)
    return function


@row_function
def beats(score: float, action: int, best_score: float, best_action: int) -> bool:
    """Ties go to the lower action."""
    return score > best_score or (score == best_score and action < best_action)


@row_function
def next_best(scores: Array, last: int) -> int:
    """The legal action after `last`, by falling score and then by rising index."""
    ceiling = math.inf if last == NONE else scores[last]
    best, best_score = NONE, -math.inf
    for action in range(len(scores)):
        score = scores[action]
        if (score > best_score) & ((score < ceiling) | ((score == ceiling) & (action > last))):
            best, best_score = action, score
    return best


@row_function
def log_total(logits: Array) -> float:
    """log Σ exp(logits), for logits that top out near 0."""
    total = 0.0
    for action in range(len(logits)):
        total += math.exp(logits[action])
    return math.log(total)
