"""MuZero's choices: pUCT, Dirichlet noise at the root, and acting by visits."""

import math

from structrl.search.kernels.tree import (
    NONE,
    ROOT,
    Array,
    Record,
    Rule,
    beats,
    log_total,
    row_function,
)

_TINY = 1e-30


@row_function
def curiosity_after(visits: int, rule: Rule) -> float:
    return math.sqrt(float(visits)) * (rule.c1 + math.log((visits + rule.c2 + 1) / rule.c2))


@row_function
def add_noise(logits: Array, gammas: Array, fraction: float) -> None:
    """Mix the prior with Dirichlet noise, made of `gammas`, over the legal actions alone."""
    total, noise_total = log_total(logits), 0.0
    for action in range(len(logits)):
        if logits[action] > -math.inf:
            noise_total += float(gammas[action]) + _TINY
    for action in range(len(logits)):
        if logits[action] > -math.inf:
            noise = (float(gammas[action]) + _TINY) / noise_total
            prior = math.exp(logits[action] - total)
            logits[action] = math.log((1 - fraction) * prior + fraction * noise + _TINY)


@row_function
def best_child(nodes: Array, row: Record, curiosities: Array, rule: Rule, at: int) -> int:
    """The child with the highest score, or `NONE` if the untried action beats them all."""
    node = nodes[at]
    if node.first_child == NONE:
        return NONE
    low, high = (row.low, row.high) if rule.whole_tree else (node.value, node.value)
    child: int = node.first_child
    while child != NONE and not rule.whole_tree:
        low, high = min(low, nodes[child].q), max(high, nodes[child].q)
        child = nodes[child].next_sibling
    q_scale = 1 / max(high - low, rule.min_q_range)
    curiosity = curiosities[node.visits]

    best, best_action = NONE, node.untried
    best_score = -1.0 if node.untried == NONE else curiosity * node.untried_prior
    child = node.first_child
    while child != NONE:
        edge = nodes[child]
        score = (edge.q - low) * q_scale + curiosity * edge.prior / (edge.visits + 1)
        if beats(score, edge.action, best_score, best_action):
            best, best_score, best_action = child, score, edge.action
        child = edge.next_sibling
    return best


@row_function
def conclude(nodes: Array, rule: Rule, draw: float, policy: Array) -> int:
    """Write the shares of the visits to `policy`, and pick a child by `draw`, from [0, 1)."""
    best: int = nodes[ROOT].first_child
    child = best
    while child != NONE:
        edge = nodes[child]
        policy[edge.action] = edge.visits / (len(nodes) - 1)
        lead = edge.visits - nodes[best].visits
        if lead > 0 or (
            lead == 0 and beats(edge.q, edge.action, nodes[best].q, nodes[best].action)
        ):
            best = child
        child = edge.next_sibling
    if rule.temperature == 0:
        return best
    child, total = nodes[ROOT].first_child, 0.0
    while child != NONE:
        total += _weight(nodes, child, best, rule)
        child = nodes[child].next_sibling
    child, left = nodes[ROOT].first_child, draw * total
    while child != NONE:
        left -= _weight(nodes, child, best, rule)
        if left < 0:
            return int(child)
        child = nodes[child].next_sibling
    return best


@row_function
def _weight(nodes: Array, child: int, best: int, rule: Rule) -> float:
    # As a share of the most visits, no temperature can overflow it.
    return math.pow(nodes[child].visits / nodes[best].visits, 1 / rule.temperature)
