from math import log, sqrt
from typing import NamedTuple

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import inf, nan, tensor
from torch.testing import assert_close

from structrl import MCTS, Greedy
from structrl.errors import UserError
from structrl.protocols import Prediction, Transition


class Table:
    """A simulator whose states are numbers."""

    def __init__(self, states, actions):
        self.logits = torch.zeros(states, actions)
        self.value = torch.zeros(states)
        self.next = torch.zeros(states, actions, dtype=torch.long)
        self.reward = torch.zeros(states, actions)
        self.discount = torch.ones(states, actions)

    @classmethod
    def random(cls, seed, states=64, actions=5):
        """One with illegal actions, endings and opponents."""
        torch.manual_seed(seed)
        table = cls(states, actions)
        table.logits.normal_()[:, 1:][torch.rand(states, actions - 1) < 0.3] = -inf
        table.value.normal_()
        table.next.random_(states)
        table.reward.normal_()
        table.discount = tensor([0.9, 0.9, 0.0, -1.0])[torch.randint(4, (states, actions))]
        return table

    def predict(self, state):
        return Prediction(self.logits[state], self.value[state])

    def step(self, state, action):
        assert (self.logits[state, action] != -inf).all(), "an illegal action was taken"
        tables = self.next, self.reward, self.discount
        return Transition(*(table[state, action] for table in tables))


class Node:
    """The search as a textbook has it: one object for each node, and recursion."""

    def __init__(self, table, state, reward=0.0, discount=1.0):
        self.table, self.state, self.reward, self.discount = table, state, reward, discount
        self.returns = [table.value[state].item()]
        self.children = {}

    def value(self):
        return sum(self.returns) / len(self.returns)

    def q(self):
        return self.reward + self.discount * self.value()

    def score(self, action, scale):
        low, spread = min(scale, default=0), max(scale, default=0) - min(scale, default=0)
        child, visits = self.children.get(action), len(self.returns)
        prior = self.table.logits[self.state].softmax(dim=0)[action].item()
        bonus = prior * sqrt(visits) * (1.25 + log((visits + 19653) / 19652))
        if child is None:
            return bonus if prior else -inf
        return (child.q() - low) / max(spread, 0.05) + bonus / (1 + len(child.returns))

    def simulate(self, seen, normalize, depth):
        if self.discount == 0 or depth == 0:
            self.returns.append(self.returns[0])
            return
        siblings = [self.value(), *(child.q() for child in self.children.values())]
        scale = seen if normalize == "tree" else siblings
        action = max(range(self.table.logits.shape[1]), key=lambda a: self.score(a, scale))
        if action in self.children:
            self.children[action].simulate(seen, normalize, depth - 1)
        else:
            step = (part.item() for part in self.table.step(self.state, action))
            self.children[action] = Node(self.table, *step)
        child = self.children[action]
        seen.append(child.q())
        self.returns.append(child.reward + child.discount * child.returns[-1])


ROOT = tensor([0])


@pytest.mark.parametrize("normalize", ["siblings", "tree"])
@given(
    seed=st.integers(0, 999), simulations=st.integers(1, 40), depth=st.sampled_from([None, 1, 2])
)
def test_search_equals_the_textbook_one(normalize, seed, simulations, depth):
    table = Table.random(seed)
    search = MCTS(simulations, normalize=normalize, min_q_range=0.05, max_depth=depth)
    plan = search(table, torch.arange(3), explore=False)
    for row in range(3):
        root, seen = Node(table, row), []
        for _ in range(simulations):
            root.simulate(seen, normalize, depth or inf)
        visits = [len(root.children[a].returns) if a in root.children else 0 for a in range(5)]
        assert plan.visits[row].tolist() == visits
        assert plan.value[row].item() == pytest.approx(root.value(), abs=1e-4)
        assert visits[plan.action[row]] == max(visits)
    assert_close(plan.policy, plan.visits / simulations)


@pytest.mark.parametrize("normalize", ["siblings", "tree"])
@given(seed=st.integers(0, 999), row=st.integers(0, 63))
def test_a_root_is_searched_alike_alone_and_among_others(normalize, seed, row):
    table, search = Table.random(seed), MCTS(30, noise_fraction=0, normalize=normalize)
    together = search(table, torch.arange(64))
    assert torch.equal(search(table, tensor([row])).visits[0], together.visits[row])
    assert (together.visits.sum(dim=1) == 30).all()


@pytest.mark.parametrize(("claim", "logit"), [(100.0, 0.0), (nan, nan), (0.0, -inf)])
def test_nothing_beyond_an_ending_counts(claim, logit):
    table = Table(2, 1)
    table.next[0], table.reward[0], table.discount[0] = 1, 2.0, 0.0
    table.value[1], table.logits[1] = claim, logit
    # The mean of the root's own value, 0, and of nine visits that are each worth the reward.
    assert MCTS(9)(table, ROOT).value.item() == pytest.approx(1.8)


def test_a_move_that_lets_the_opponent_win_is_avoided():
    table = Table(3, 2)
    table.next[0], table.discount[0] = tensor([1, 2]), -1.0
    table.reward[1], table.discount[1:] = 1.0, 0.0
    assert MCTS(30)(table, ROOT, explore=False).action.item() == 1


def test_a_deep_tree_finishes():
    table = Table(1, 3)
    table.logits[0, :2] = -inf
    assert MCTS(2000)(table, ROOT).visits.tolist() == [[0, 0, 2000]]


@pytest.mark.parametrize("bad", [nan, inf])
@pytest.mark.parametrize("state", [0, 1])
@pytest.mark.parametrize("output", ["logits", "value", "reward", "discount"])
def test_an_output_that_is_no_number_is_named(output, state, bad):
    table = Table(2, 2)
    table.next[:] = 1
    getattr(table, output)[state] = bad
    with pytest.raises(UserError, match=output):
        MCTS(8)(table, ROOT)


@pytest.mark.parametrize("search", [MCTS(20, noise_fraction=1, temperature=100), Greedy()])
@given(seed=st.integers(0, 999))
def test_illegal_actions_are_never_visited_or_taken(search, seed):
    table = Table.random(seed)
    legal = torch.rand(64, 5) < 0.5
    legal[:, 0] = True
    plan = search(table, torch.arange(64), legal=legal)
    allowed = legal & (table.logits > -inf)
    assert not plan.visits[~allowed].any()
    assert allowed[torch.arange(64), plan.action].all()


@pytest.mark.parametrize("search", [MCTS(4), Greedy()])
def test_a_root_with_no_legal_action_is_an_error(search):
    with pytest.raises(UserError, match="row 1 has no legal action"):
        search(Table(1, 2), tensor([0, 0]), legal=tensor([[True, False], [False, False]]))


def test_a_dead_end_below_the_root_is_an_error():
    table = Table(2, 1)
    table.next[0], table.logits[1] = 1, -inf
    with pytest.raises(UserError, match="no legal action"):
        MCTS(4)(table, ROOT)


def test_a_generator_decides_noise_and_action():
    table, search = Table.random(0), MCTS(10)

    def plan(seed):
        return search(table, torch.arange(64), torch.Generator().manual_seed(seed))

    assert_close(plan(1), plan(1))
    assert not torch.equal(plan(1).visits, plan(2).visits)


@pytest.mark.parametrize(("temperature", "share"), [(1.0, 0.75), (0.5, 0.9), (1e-4, 1.0)])
def test_actions_are_drawn_by_visits_under_the_temperature(temperature, share):
    table = Table(1, 2)
    table.logits[0] = tensor([0.28, 0.72]).log()
    plan = MCTS(4, 0, temperature=temperature)(table, torch.zeros(4000, dtype=torch.long))
    assert plan.visits[0].tolist() == [1, 3]
    assert plan.action.float().mean().item() == pytest.approx(share, abs=0.02)


def test_a_state_may_be_a_named_tuple_of_any_dtypes():
    class Position(NamedTuple):
        number: torch.Tensor
        board: torch.Tensor

    table = Table.random(0)

    class Wrapped:
        def predict(self, state):
            assert torch.equal(state.board[:, 1, 1], state.number % 2 == 1)
            return table.predict(state.number.long())

        def step(self, state, action):
            number, reward, discount = table.step(state.number.long(), action)
            return Transition(position(number), reward.double(), discount.double())

    def position(number):
        return Position(number.to(torch.uint8), (number % 2 == 1)[:, None, None].expand(-1, 2, 2))

    search, roots = MCTS(20, 0), torch.arange(8)
    assert torch.equal(search(Wrapped(), position(roots)).visits, search(table, roots).visits)


def test_an_output_of_the_wrong_shape_or_a_state_that_changes_dtype_is_named():
    table = Table(1, 2)
    with pytest.raises(UserError, match="turned a state"):
        MCTS(2)(table, ROOT.int())
    table.value = table.value[:, None]
    with pytest.raises(UserError, match=r"value must be \[1\], not \[1, 1\]"):
        MCTS(2)(table, ROOT)
