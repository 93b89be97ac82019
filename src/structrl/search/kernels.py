"""Select, expand and back up, each a function of one row, and the loops that run them on the CPU.

The row functions allocate nothing, raise nothing and touch no other row, so a GPU thread can run
them as they are.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from structrl.search.tree import NONE, ROOT, Rule, Tree

Array: TypeAlias = NDArray[Any]

BAD_LOGITS, BAD_VALUE, BAD_REWARD, BAD_DISCOUNT, DEAD_END = range(1, 6)
FAULTS = {
    BAD_LOGITS: "simulator.predict returned logits that hold NaN or +inf",
    BAD_VALUE: "simulator.predict returned a value that is not finite",
    BAD_REWARD: "simulator.step returned a reward that is not finite",
    BAD_DISCOUNT: "simulator.step returned a discount that is not finite",
    DEAD_END: "a state has no legal action, though its episode has not ended",
}
ILLEGAL = -1.0

# Inlined, because passing the tree to a function counts a reference to each of its arrays.
row_function = register_jitable(inline="always")


@row_function
def select(tree: Tree, rule: Rule, row: int, new: int) -> int:
    """Descend by pUCT to an untried action, which becomes node `new`, or as far as is allowed."""
    node, depth = ROOT, 0
    while depth < rule.max_depth and tree.discount[row, node] != 0:
        child = best_child(tree, rule, row, node)
        if child == NONE:
            tree.parent[row, new] = node
            tree.action[row, new] = tree.untried[row, node]
            tree.next_sibling[row, new] = tree.first_child[row, node]
            tree.first_child[row, node] = new
            tree.untried[row, node] = next_likeliest(tree, row, node, tree.untried[row, node])
            return new
        node, depth = child, depth + 1
    return node


@row_function
def best_child(tree: Tree, rule: Rule, row: int, node: int) -> int:
    """The child with the highest score, or `NONE` if an untried action beats them all."""
    if rule.whole_tree:
        low, high = tree.q_range[row, 0], tree.q_range[row, 1]
    else:
        low = high = tree.value[row, node]
        child = tree.first_child[row, node]
        while child != NONE:
            q = q_value(tree, row, child)
            low, high = min(low, q), max(high, q)
            child = tree.next_sibling[row, child]
    q_scale = 1 / max(high - low, rule.min_q_range)
    visits = tree.visits[row, node]
    curiosity = math.sqrt(visits) * (rule.c1 + math.log((visits + rule.c2 + 1) / rule.c2))

    best, untried = NONE, tree.untried[row, node]
    best_score = -1.0 if untried == NONE else curiosity * tree.prior[row, node, untried]
    child = tree.first_child[row, node]
    while child != NONE:
        bonus = tree.prior[row, node, tree.action[row, child]] / (tree.visits[row, child] + 1)
        score = (q_value(tree, row, child) - low) * q_scale + curiosity * bonus
        if score > best_score:
            best, best_score = child, score
        child = tree.next_sibling[row, child]
    return best


@row_function
def q_value(tree: Tree, row: int, node: int) -> Any:
    return tree.reward[row, node] + tree.discount[row, node] * tree.value[row, node]


@row_function
def next_likeliest(tree: Tree, row: int, node: int, last: int) -> int:
    """The legal action after `last`, by falling prior and then by rising index."""
    ceiling = math.inf if last == NONE else tree.prior[row, node, last]
    best, best_prior = NONE, ILLEGAL
    for action in range(tree.prior.shape[2]):
        prior = tree.prior[row, node, action]
        if prior > best_prior and (prior < ceiling or (prior == ceiling and action > last)):
            best, best_prior = action, prior
    return best


@row_function
def expand(tree: Tree, row: int, node: int, logits: Array, value: float) -> int:
    """Give `node` its prior and its value. Return a fault, or 0."""
    actions = logits.shape[1]
    top = 0
    for action in range(actions):
        if not logits[row, action] < math.inf:
            return BAD_LOGITS
        if logits[row, action] > logits[row, top]:
            top = action
    if logits[row, top] == -math.inf:
        return DEAD_END
    if not math.isfinite(value):
        return BAD_VALUE
    total = 0.0
    for action in range(actions):
        tree.prior[row, node, action] = math.exp(logits[row, action] - logits[row, top])
        total += tree.prior[row, node, action]
    for action in range(actions):
        legal = logits[row, action] > -math.inf
        tree.prior[row, node, action] = tree.prior[row, node, action] / total if legal else ILLEGAL
    tree.untried[row, node] = next_likeliest(tree, row, node, NONE)
    tree.value[row, node] = value
    return 0


@row_function
def attach(tree: Tree, row: int, node: int, reward: float, discount: float) -> int:
    """Record the step that leads to `node`. Return a fault, or 0."""
    if not math.isfinite(reward):
        return BAD_REWARD
    if not math.isfinite(discount):
        return BAD_DISCOUNT
    tree.reward[row, node] = reward
    tree.discount[row, node] = discount
    return 0


@row_function
def backup(tree: Tree, row: int, node: int) -> None:
    """Add the return from the leaf `node` to the mean value of each of its ancestors."""
    outcome = tree.value[row, node]
    tree.visits[row, node] += 1
    while node != ROOT:
        q = q_value(tree, row, node)
        tree.q_range[row, 0] = min(tree.q_range[row, 0], q)
        tree.q_range[row, 1] = max(tree.q_range[row, 1], q)
        outcome = tree.reward[row, node] + tree.discount[row, node] * outcome
        node = tree.parent[row, node]
        tree.visits[row, node] += 1
        tree.value[row, node] += (outcome - tree.value[row, node]) / tree.visits[row, node]


@row_function
def request(tree: Tree, rule: Rule, row: int, new: int, source: Array, action: Array) -> None:
    """Select a leaf, and ask the simulator for the step that leads to it.

    For a leaf that exists already, its step is asked for again, so every request is a legal move.
    """
    leaf = select(tree, rule, row, new)
    tree.leaf[row] = leaf
    source[row] = tree.parent[row, leaf] * len(source) + row
    action[row] = tree.action[row, leaf]


@njit(cache=True, error_model="numpy")
def begin(
    tree: Tree, rule: Rule, logits: Array, value: Array, source: Array, action: Array
) -> None:
    """Expand each root, and write the first step to simulate to `source` and `action`."""
    for row in range(len(value)):
        tree.visits[row, ROOT] = 1
        tree.fault[row] = expand(tree, row, ROOT, logits, value[row])
        if tree.fault[row] == 0:
            request(tree, rule, row, 1, source, action)


@njit(cache=True, error_model="numpy")
def advance(
    tree: Tree,
    rule: Rule,
    new: int,
    reward: Array,
    discount: Array,
    logits: Array,
    value: Array,
    source: Array,
    action: Array,
) -> None:
    """Finish simulation `new` with the simulator's answer, and begin the next one."""
    for row in range(len(value)):
        if tree.fault[row] == 0 and tree.leaf[row] == new:
            tree.fault[row] = attach(tree, row, new, reward[row], discount[row])
            if tree.fault[row] == 0 and discount[row] != 0:
                tree.fault[row] = expand(tree, row, new, logits, value[row])
        if tree.fault[row] == 0:
            backup(tree, row, tree.leaf[row])
            if new + 1 < tree.visits.shape[1]:
                request(tree, rule, row, new + 1, source, action)


@njit(cache=True)
def summarise(tree: Tree) -> tuple[Array, Array]:
    """Each root's visits `[B,A]`, and its most visited action `[B]`, with ties going by Q."""
    rows, _, actions = tree.prior.shape
    visits = np.zeros((rows, actions), np.int64)
    favourite = np.zeros(rows, np.int64)
    for row in range(rows):
        best = child = tree.first_child[row, ROOT]
        while child != NONE:
            visits[row, tree.action[row, child]] = tree.visits[row, child]
            lead = tree.visits[row, child] - tree.visits[row, best]
            if lead > 0 or (lead == 0 and q_value(tree, row, child) >= q_value(tree, row, best)):
                best = child
            child = tree.next_sibling[row, child]
        favourite[row] = tree.action[row, best]
    return visits, favourite
