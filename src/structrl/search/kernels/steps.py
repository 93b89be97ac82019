"""Select, expand and back up, and the three steps of a search that are made of them."""

import math

from structrl.search.kernels import gumbel, puct
from structrl.search.kernels.tree import (
    NONE,
    ROOT,
    Array,
    Record,
    Rule,
    Tree,
    log_total,
    next_best,
    row_function,
)

BAD_LOGITS, BAD_VALUE, BAD_REWARD, BAD_DISCOUNT, DEAD_END, DEAD_ROOT, OVERFLOW = range(1, 8)
BAD_INDEX = 8
FAULTS = {
    BAD_LOGITS: "simulator.predict returned logits that hold NaN or +inf (row {})",
    BAD_VALUE: "simulator.predict returned a value that is not finite (row {})",
    BAD_REWARD: "simulator.step returned a reward that is not finite (row {})",
    BAD_DISCOUNT: "simulator.step returned a discount that is not finite (row {})",
    DEAD_END: "a state has no legal action, though its episode has not ended (row {})",
    DEAD_ROOT: "the root of row {} has no legal action",
    OVERFLOW: "rewards, values or noise overflow float32 (row {})",
    BAD_INDEX: "the simulator used an index that is out of range (row {})",
}


@row_function
def begin(b: int, tree: Tree, rule: Rule, logits: Array, value: Array, noise: Array) -> None:
    """Expand the root, and request the first step. `noise[B,A]` is gamma, or Gumbel's uniform."""
    nodes, row, stored = tree.nodes[b], tree.rows[b], tree.logits[b]
    if not rule.gumbel:
        for visits in range(b, len(nodes), len(tree.rows)):
            tree.curiosity[visits] = puct.curiosity_after(visits, rule)
    tree.request[0, b], tree.request[1, b] = b, 0
    row.simulation, row.legal, row.low, row.high = 1, 0, math.inf, -math.inf
    _create(nodes[ROOT], NONE, NONE, 1.0)
    nodes[ROOT].visits, nodes[ROOT].reward, nodes[ROOT].discount = 1, 0, 1
    fault = expand(nodes[ROOT], stored[ROOT], logits[b], value[b])
    row.fault = DEAD_ROOT if fault == DEAD_END else fault
    if fault:
        return
    if rule.noise_fraction:
        puct.add_noise(stored[ROOT], noise[b], rule.noise_fraction)
    for action in range(stored.shape[1]):
        row.legal += stored[ROOT, action] > -math.inf
        stored[len(nodes), action] = stored[ROOT, action]
        if rule.gumbel_scale:
            stored[len(nodes), action] += rule.gumbel_scale * gumbel.from_uniform(noise[b, action])
            if stored[ROOT, action] > -math.inf and not math.isfinite(stored[len(nodes), action]):
                row.fault = OVERFLOW
                return
    request(b, tree, rule)


@row_function
def advance(
    b: int, tree: Tree, rule: Rule, reward: float, discount: float, logits: Array, value: float
) -> None:
    """Finish a simulation with the simulator's answer for this row, and request the next step."""
    nodes, row = tree.nodes[b], tree.rows[b]
    if row.fault == 0 and row.leaf == row.simulation:
        leaf = nodes[row.leaf]
        leaf.reward, leaf.discount, leaf.value = reward, discount, 0
        if not math.isfinite(leaf.reward):
            row.fault = BAD_REWARD
        elif not math.isfinite(leaf.discount):
            row.fault = BAD_DISCOUNT
        elif leaf.discount != 0:
            row.fault = expand(leaf, tree.logits[b, row.leaf], logits, value)
    if row.fault == 0:
        backup(nodes, row)
        row.simulation += 1
        if not max(row.high, -row.low, abs(nodes[ROOT].value)) < 1e37:
            row.fault = OVERFLOW
        elif row.simulation < len(nodes):
            request(b, tree, rule)


@row_function
def finish(
    b: int,
    tree: Tree,
    rule: Rule,
    draw: Array,
    action: Array,
    policy: Array,
    value: Array,
    visits: Array,
) -> None:
    """Write the row's `Plan`. `draw[B]` is uniform."""
    nodes = tree.nodes[b]
    if tree.rows[b].fault:
        return
    for each in range(visits.shape[1]):
        policy[b, each], visits[b, each] = 0, 0
    child = nodes[ROOT].first_child
    while child != NONE:
        visits[b, nodes[child].action] = nodes[child].visits
        child = nodes[child].next_sibling
    if rule.gumbel:
        chosen = gumbel.conclude(nodes, tree.logits[b], rule, policy[b])
    else:
        chosen = puct.conclude(nodes, rule, draw[b], policy[b])
    action[b], value[b] = nodes[chosen].action, nodes[ROOT].value


@row_function
def request(b: int, tree: Tree, rule: Rule) -> None:
    """Select a leaf, and ask the simulator for the step that leads to it.

    For a leaf that exists already, its step is asked for again, so every request is a legal move.
    """
    nodes, row = tree.nodes[b], tree.rows[b]
    row.leaf = select(nodes, row, tree.logits[b], tree.curiosity, rule)
    tree.request[0, b] = nodes[row.leaf].parent * len(tree.rows) + b
    tree.request[1, b] = nodes[row.leaf].action


@row_function
def select(nodes: Array, row: Record, logits: Array, curiosity: Array, rule: Rule) -> int:
    """Descend to an untried action, which becomes a node, or as far as is allowed."""
    at, depth = ROOT, 0
    while depth < rule.max_depth and nodes[at].discount != 0:
        if rule.gumbel:
            child = gumbel.best_child(nodes, row, logits, rule, at)
        else:
            child = puct.best_child(nodes, row, curiosity, rule, at)
        if child == NONE:
            branch(nodes, at, row.simulation, logits[at], logits[len(nodes) if at == ROOT else at])
            return int(row.simulation)
        at, depth = child, depth + 1
    return at


@row_function
def branch(nodes: Array, at: int, new: int, logits: Array, order: Array) -> None:
    """Make node `new` of the untried action of node `at`, and line up the next."""
    node = nodes[at]
    if node.first_child == NONE:
        node.untried = next_best(order, NONE)
        node.log_total = log_total(logits)
        node.untried_prior = math.exp(logits[node.untried] - node.log_total)
    _create(nodes[new], at, node.untried, node.untried_prior)
    nodes[new].next_sibling, node.first_child = node.first_child, new
    node.untried = next_best(order, node.untried)
    if node.untried != NONE:
        node.untried_prior = math.exp(logits[node.untried] - node.log_total)


@row_function
def expand(node: Record, stored: Array, logits: Array, value: float) -> int:
    """Give `node` its value, and keep its logits, shifted to top out at 0. Return a fault, or 0."""
    top, usable = logits[0], True
    for action in range(len(stored)):
        top, usable = max(top, logits[action]), usable & (logits[action] < math.inf)
    if not usable:
        return BAD_LOGITS
    if top == -math.inf:
        return DEAD_END
    for action in range(len(stored)):
        stored[action] = logits[action] - top
    node.value = node.predicted_value = value
    return 0 if math.isfinite(value) else BAD_VALUE


@row_function
def backup(nodes: Array, row: Record) -> None:
    """Add the return from the leaf to the mean value of each of its ancestors."""
    node = nodes[row.leaf]
    outcome = node.value
    node.visits += 1
    while node.parent != NONE:
        node.q = node.reward + node.discount * node.value
        row.low, row.high = min(row.low, node.q), max(row.high, node.q)
        outcome = node.reward + node.discount * outcome
        node = nodes[node.parent]
        node.visits += 1
        node.value += (outcome - node.value) / node.visits


@row_function
def _create(node: Record, parent: int, action: int, prior: float) -> None:
    node.parent, node.action, node.prior = parent, action, prior
    node.first_child, node.visits = NONE, 0
