"""The choices of Danihelka et al., Policy Improvement by Planning with Gumbel.

Every untried action has the same completed Q-value, so the best of them is the next in order.
"""

import math

from structrl.search.kernels.tree import NONE, ROOT, Array, Record, Rule, beats, row_function


@row_function
def from_uniform(draw: float) -> float:
    return -math.log(-math.log(max(float(draw), 1e-30)))


@row_function
def completion(nodes: Array, rule: Rule, at: int, actions: int) -> tuple[float, float, float]:
    """An untried action's Q-value, and the top and the slope of σ(q) = slope·(q − top)."""
    visits, most, children, mass, weighted = 0, 0, 0, 0.0, 0.0
    low, high = math.inf, -math.inf
    child = nodes[at].first_child
    while child != NONE:
        edge = nodes[child]
        visits, most, children = visits + edge.visits, max(most, edge.visits), children + 1
        # A prior can underflow, and the mean must still be one of the Q-values.
        prior = max(float(edge.prior), 1e-38)
        mass, weighted = mass + prior, weighted + prior * edge.q
        low, high = min(low, edge.q), max(high, edge.q)
        child = edge.next_sibling
    mixed = (nodes[at].predicted_value + visits * weighted / mass) / (visits + 1)
    top = high if nodes[at].untried == NONE else max(high, mixed)
    # As in mctx, an illegal action counts toward the range like any untried one.
    if children < actions:
        low, high = min(low, mixed), max(high, mixed)
    return mixed, top, (rule.c_visit + most) * rule.c_scale / max(high - low, 1e-8)


@row_function
def best_child(nodes: Array, row: Record, logits: Array, rule: Rule, at: int) -> int:
    """The child to visit, or `NONE` for the untried action."""
    if nodes[at].first_child == NONE:
        return NONE
    if at != ROOT:
        return _least_visited_for_its_share(nodes, rule, at, logits.shape[1])
    visits = halving_visits(min(rule.considered, row.legal), len(nodes) - 1, row.simulation - 1)
    return NONE if visits == 0 else _best_of_those_with(nodes, logits, rule, visits)


@row_function
def halving_visits(considered: int, simulations: int, done: int) -> int:
    """How many visits the root's next action has had so far, under sequential halving."""
    if considered == 1:
        return done
    phases = 1
    while 1 << phases < considered:
        phases += 1
    visits = 0
    while True:
        each = max(simulations // (phases * considered), 1)
        if done < each * considered:
            return visits + done // considered
        visits, done = visits + each, done - each * considered
        considered = max(considered // 2, 2)


@row_function
def conclude(nodes: Array, logits: Array, rule: Rule, policy: Array) -> int:
    """Write the improved policy to `policy`, and pick the child that survived the halving."""
    mixed, top, slope = completion(nodes, rule, ROOT, len(policy))
    for action in range(len(policy)):
        policy[action] = logits[ROOT, action] + slope * (mixed - top)
    child, most = nodes[ROOT].first_child, 0
    while child != NONE:
        edge = nodes[child]
        policy[edge.action] = logits[ROOT, edge.action] + slope * (edge.q - top)
        child, most = edge.next_sibling, max(most, edge.visits)
    largest, total = -math.inf, 0.0
    for action in range(len(policy)):
        largest = max(largest, policy[action])
    for action in range(len(policy)):
        policy[action] = math.exp(policy[action] - largest)
        total += policy[action]
    for action in range(len(policy)):
        policy[action] /= total
    return _best_of_those_with(nodes, logits, rule, most)


@row_function
def _best_of_those_with(nodes: Array, logits: Array, rule: Rule, visits: int) -> int:
    _, top, slope = completion(nodes, rule, ROOT, logits.shape[1])
    best, best_score, best_action = NONE, -math.inf, 0
    child = nodes[ROOT].first_child
    while child != NONE:
        edge = nodes[child]
        score = logits[len(nodes), edge.action] + slope * (edge.q - top)
        if edge.visits == visits and beats(score, edge.action, best_score, best_action):
            best, best_score, best_action = child, score, edge.action
        child = edge.next_sibling
    return best


@row_function
def _least_visited_for_its_share(nodes: Array, rule: Rule, at: int, actions: int) -> int:
    """Equation 14: the largest gap between the improved policy and the share of the visits."""
    node = nodes[at]
    mixed, top, slope = completion(nodes, rule, at, actions)
    tried, total = 0.0, 0.0
    child = node.first_child
    while child != NONE:
        edge = nodes[child]
        tried, total = tried + edge.prior, total + _improved(edge.prior, edge.q, top, slope)
        child = edge.next_sibling
    best, best_score, best_action = NONE, -math.inf, node.untried
    if node.untried != NONE:
        total += _improved(max(1 - tried, node.untried_prior), mixed, top, slope)
        best_score = _improved(node.untried_prior, mixed, top, slope) / total
    child = node.first_child
    while child != NONE:
        edge = nodes[child]
        score = _improved(edge.prior, edge.q, top, slope) / total - edge.visits / node.visits
        if beats(score, edge.action, best_score, best_action):
            best, best_score, best_action = child, score, edge.action
        child = edge.next_sibling
    return best


@row_function
def _improved(prior: float, q: float, top: float, slope: float) -> float:
    return max(float(prior), 1e-38) * math.exp(slope * (q - top))
