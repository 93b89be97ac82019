from math import log, sqrt
from types import SimpleNamespace
from typing import NamedTuple
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tables import blank_table, random_table
from torch import inf, nan, tensor
from torch.testing import assert_close

from structrl import MCTS, Greedy, GumbelMCTS
from structrl.errors import UserError
from structrl.protocols import Transition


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
both = pytest.mark.parametrize("kind", [MCTS, GumbelMCTS])


@pytest.mark.parametrize("normalize", ["siblings", "tree"])
@given(
    seed=st.integers(0, 999), simulations=st.integers(1, 40), depth=st.sampled_from([None, 1, 2])
)
def test_search_equals_the_textbook_one(normalize, seed, simulations, depth):
    table = random_table(seed)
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


@pytest.mark.parametrize(("claim", "logit"), [(100.0, 0.0), (nan, nan), (0.0, -inf)])
@both
def test_nothing_beyond_an_ending_counts(kind, claim, logit):
    table = blank_table(2, 1)
    table.next[0], table.reward[0], table.discount[0] = 1, 2.0, 0.0
    table.value[1], table.logits[1] = claim, logit
    # The mean of the root's own value, 0, and of nine visits that are each worth the reward.
    assert kind(9)(table, ROOT).value.item() == pytest.approx(1.8)


@both
def test_a_move_that_lets_the_opponent_win_is_avoided(kind):
    table = blank_table(3, 2)
    table.next[0], table.discount[0] = tensor([1, 2]), -1.0
    table.reward[1], table.discount[1:] = 1.0, 0.0
    assert kind(30)(table, ROOT, explore=False).action.item() == 1


@both
def test_a_deep_tree_finishes(kind):
    table = blank_table(1, 3)
    table.logits[0, :2] = -inf
    assert kind(2000)(table, ROOT).visits.tolist() == [[0, 0, 2000]]


@pytest.mark.parametrize("bad", [nan, inf])
@pytest.mark.parametrize("state", [0, 1])
@pytest.mark.parametrize("output", ["logits", "value", "reward", "discount"])
@both
def test_an_output_that_is_no_number_is_named(kind, output, state, bad):
    table = blank_table(2, 2)
    table.next[:] = 1
    getattr(table, output)[state] = bad
    with pytest.raises(UserError, match=output):
        kind(8)(table, ROOT)


@pytest.mark.parametrize("search", [MCTS(4), GumbelMCTS(4), Greedy()])
def test_a_root_with_no_legal_action_is_an_error(search):
    with pytest.raises(UserError, match="row 1 has no legal action"):
        search(blank_table(1, 2), tensor([0, 0]), legal=tensor([[True, False], [False, False]]))


@both
def test_a_dead_end_below_the_root_is_an_error(kind):
    table = blank_table(2, 1)
    table.next[0], table.logits[1] = 1, -inf
    with pytest.raises(UserError, match="no legal action"):
        kind(4)(table, ROOT)


@both
def test_a_generator_decides_noise_and_action(kind):
    table, search = random_table(0), kind(10)

    def plan(seed):
        return search(table, torch.arange(64), torch.Generator().manual_seed(seed))

    assert_close(plan(1), plan(1))
    assert not torch.equal(plan(1).visits, plan(2).visits)


@pytest.mark.parametrize(("temperature", "share"), [(1.0, 0.75), (0.5, 0.9), (1e-4, 1.0)])
def test_actions_are_drawn_by_visits_under_the_temperature(temperature, share):
    table = blank_table(1, 2)
    table.logits[0] = tensor([0.28, 0.72]).log()
    plan = MCTS(4, 0, temperature=temperature)(table, torch.zeros(4000, dtype=torch.long))
    assert plan.visits[0].tolist() == [1, 3]
    assert plan.action.float().mean().item() == pytest.approx(share, abs=0.02)


@both
def test_a_state_may_be_a_named_tuple_of_any_dtypes(kind):
    class Position(NamedTuple):
        number: torch.Tensor
        board: torch.Tensor

    table = random_table(0)

    class Wrapped:
        def predict(self, state):
            assert torch.equal(state.board[:, 1, 1], state.number.long() % 2 == 1)
            return table.predict(state.number.long())

        def step(self, state, action):
            number, reward, discount = table.step(state.number.long(), action)
            return Transition(position(number), reward.double(), discount.double())

    def position(number):
        return Position(number.to(torch.uint64), (number % 2 == 1)[:, None, None].expand(-1, 2, 2))

    search, roots = kind(20), torch.arange(8)
    assert_close(
        search(Wrapped(), position(roots), explore=False), search(table, roots, explore=False)
    )


@both
def test_an_output_of_the_wrong_shape_or_a_state_that_changes_dtype_is_named(kind):
    table = blank_table(1, 2)
    with pytest.raises(UserError, match="turned a state"):
        kind(2)(table, ROOT.int())
    table = table._replace(value=table.value[:, None])
    with pytest.raises(UserError, match=r"value must be \[1\], not \[1, 1\]"):
        kind(2)(table, ROOT)


@both
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.int16, torch.complex64])
def test_one_tensor_of_any_dtype_and_strides_is_a_state(kind, dtype):
    table = random_table(0)

    class Strided:
        def predict(self, state):
            logits, value = table.predict(state[:, 1].real.long())
            return logits.T.contiguous().T, value

        def step(self, state, action):
            number, reward, discount = table.step(state[:, 0].real.long(), action)
            return number.to(dtype).expand(2, -1).T, reward, discount

    roots = torch.arange(8)
    plan = kind(20)(Strided(), roots.to(dtype).expand(2, -1).T, explore=False)
    assert_close(plan, kind(20)(table, roots, explore=False))


@both
def test_no_roots_give_an_empty_plan(kind):
    assert kind(5)(blank_table(1, 3), ROOT[:0]).visits.shape == (0, 3)


@both
def test_values_that_overflow_are_an_error(kind):
    table = blank_table(1, 1)
    table.reward[:] = 3e38
    with pytest.raises(UserError, match="overflow"):
        kind(9)(table, ROOT)


@both
def test_a_search_that_cannot_fit_is_refused_with_its_size(kind):
    # Each of a million nodes, in each of 1,000 rows, takes 56 + 4·1,000 + 8 bytes.
    with pytest.raises(UserError, match=r"need 4,064\.0 GB"):
        kind(999_999)(blank_table(1, 1000), ROOT.expand(1000))


def test_dirichlet_noise_has_its_mean_and_variance_over_the_legal_actions():
    table = blank_table(1, 3)
    table.logits[0], table.discount[:] = tensor([0.9, 0.1, 0]).log(), 0
    forest = MCTS(50, 0.5, noise_alpha=2).inspect(table, ROOT.expand(2000))
    priors = tensor([x.prior for row in range(2000) for x in forest.children(row) if not x.action])
    assert priors.mean().item() == pytest.approx(0.5 * 0.9 + 0.5 * 0.5, abs=0.01)
    assert priors.var().item() == pytest.approx(0.5**2 * 0.05, rel=0.1)


def test_gumbel_noise_samples_the_prior():
    table, prior = blank_table(1, 3), tensor([0.6, 0.3, 0.1])
    table.logits[0] = prior.log()
    action = GumbelMCTS(1)(table, ROOT.expand(5000)).action
    assert_close(action.bincount() / 5000, prior, atol=0.02, rtol=0)


@both
def test_a_finished_tree_can_be_read_and_drawn(kind):
    table = blank_table(3, 2)
    table.next[0], table.discount[0], table.discount[1:] = tensor([1, 2]), 0.5, 0.0
    table.reward[2], table.logits[1, 1] = tensor([8.0, 8]), -inf
    table.logits[2, 0] = -inf
    forest = kind(30).inspect(table, tensor([0, 2]), explore=False)
    assert_close(forest.plan, kind(30)(table, tensor([0, 2]), explore=False))
    assert [forest.principal_variation(row) for row in range(2)] == [[1, 1], [1]]
    # Every visit but the first reaches the reward of 8, which is discounted by half.
    visits = forest.children(0)[0].visits
    assert_close(forest.q_values(), tensor([[0, 4 - 4 / visits], [nan, 8]]), equal_nan=True)
    assert forest.children(0, forest.plan.action[:1])[0].reward == 8
    texts = list(fromstring(forest.svg(names=["stay", "<go> & see"])).itertext())
    assert f"<go> & see · N {visits - 1} · Q 8.00 · end" in texts
    with pytest.raises(UserError, match=r"never tried the actions \[1, 0\]"):
        forest.children(0, [1, 0])


def test_exact_ties_go_to_the_lower_action():
    plan = MCTS(4)(blank_table(1, 3), ROOT, explore=False)
    assert (plan.visits.tolist(), plan.action.item()) == ([[2, 1, 1]], 0)


@both
def test_the_compiled_rule_has_pythons_types_whatever_the_settings_have(kind):
    rules = (kind(number(4), max_depth=number(2))._rule(True) for number in (int, np.int8))
    assert len({tuple(map(type, rule)) for rule in rules}) == 1
    with pytest.raises(UserError, match="simulations must be a whole number"):
        kind(8.5)


def test_what_is_no_tensor_and_noise_that_overflows_are_named():
    table = blank_table(1, 2)
    with pytest.raises(UserError, match="a tensor or a tuple of them, not dict"):
        MCTS(2)(table, {"board": ROOT})
    plain = SimpleNamespace(predict=table.predict, step=lambda x, _: (x, x.float(), 0.9))
    with pytest.raises(UserError, match="discount must be a tensor, not float"):
        MCTS(2)(plain, ROOT)
    with pytest.raises(UserError, match="overflow"):
        GumbelMCTS(8, gumbel_scale=1e45)(table, ROOT)


def test_threads_change_no_plan():
    table, roots = random_table(0), torch.arange(300) % 64
    alone = MCTS(20)(table, roots, explore=False)
    torch.set_num_threads(2)
    try:
        assert_close(MCTS(20)(table, roots, explore=False), alone, atol=0, rtol=0)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
