from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from math import inf, nan
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch
from tables import random_table
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from structrl import MCTS, CompiledSimulator, GumbelMCTS, MuZeroSimulator
from structrl.errors import UserError
from structrl.search.compiled.program import Program
from structrl.search.compiled.tracing import tracing
from structrl.testing.strategies import Table


def lowered(function, example, given):
    """Compile `function` on one input, and return what the compiled code makes of another."""
    program = Program(weights := [], "input", "outputs")
    traced = program.given(example.clone(), "input")
    with torch.no_grad(), tracing(program):
        results = function(traced)
    outputs = [torch.empty(x.shape, dtype=x.dtype) for x in results]
    for number, (output, result) in enumerate(zip(outputs, results, strict=True)):
        address = f"pointer(outputs, np.int64)[{number}]"
        program.assign(program.given(output, address, writable=True), "{}", result)
    tables = [
        torch.tensor([x.untyped_storage().data_ptr() for x in part])
        for part in ([given, *weights], outputs)
    ]
    assert not program.compile().ctypes(*(x.data_ptr() for x in (tables[0], given, tables[1])))
    return outputs


def edited(x):
    y = torch.zeros_like(x)
    y[0], y[:, 1] = x[1], 7
    y[2:] = x[0, 0]
    y[x < 0] = -inf
    y[torch.tensor([0, 2]), x[:2].argmax(dim=1)] += x[0, :2]
    return (
        y,
        x.clone().relu_().mul_(2),
        x.masked_fill(x > 0, 3),
        torch.full((2,), 1.5).add_(x[0, 0]),
    )


def indexed(x):
    index, cube = (x.abs() * 10).long() % 3, x.view(2, 3, 2)
    return (
        *(x[index[0] - 3], x[:, index], cube[index[0] % 2, :, index[1] % 2], cube[:, index, 1]),
        *(x.gather(1, index[:2]), x.index_select(1, index[1]), functional.embedding(index, x)),
        *(x.scatter(1, index[:, :1], 9), x.scatter_add(0, index, x), functional.one_hot(index, 3)),
    )


def whole(x):
    n = (x * 50).to(torch.int8)
    return (
        *(n * n, n // 7, n % 7, n.div(7, rounding_mode="trunc"), n >> 1, ~n ^ 5, n / 3, n.sum()),
        *(~(n > 0), (n > 0) + (n < -9), (n > 0).all(dim=1), (n > 0).log(), n.clamp(-3, 3).sign()),
        *(n.fmod(-7), n.byte().sign(), n.long() << n, n.long() >> n),
    )


def reduced(x):
    return (
        *(x.mean(), x.amax(dim=0), *x.min(dim=1), x.argmax(), x.max(), x.cumsum(dim=1)),
        *(x.prod(dim=0), x.var(dim=1), x.softmax(dim=0), functional.layer_norm(x, (4,))),
    )


def arranged(x):
    return (
        *(x.flip(0, 1), x.roll(1, dims=1), torch.stack([x, -x], dim=1), x.T.reshape(-1)),
        *(functional.pad(x, (1, 2)), x.repeat(1, 2), x.diagonal(), x.tril(), x[:0].sum(dim=0)),
        *(x @ x.T, x.T @ x, x[None] @ torch.ones(2, 4, 16), x[0] @ x[1]),
        functional.scaled_dot_product_attention(*[x[None, None]] * 3),
    )


def activated(x):
    return (
        *(x.sigmoid(), functional.elu(x), functional.gelu(x), functional.softplus(x), x**3),
        *(x.abs().rsqrt(), x.round(), torch.where(x > 0, 1, 2.5), x.double().tanh()),
    )


@pytest.mark.parametrize("function", [edited, indexed, whole, reduced, arranged, activated])
def test_compiled_code_gives_what_torch_gives_on_another_input(function):
    example, given = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0)).unbind()
    assert_close(lowered(function, example, given.clone()), list(function(given)))


def test_exponentials_are_right_to_a_few_roundings_at_any_size():
    sizes = torch.cat([torch.logspace(-30, 3, 1000), torch.linspace(0, 88, 1000)])
    x = torch.cat([sizes, -sizes, torch.tensor([inf, -inf, nan, 88.7, 88.8, 3e38])])

    def exponentials(x):
        return x.exp(), x.expm1(), x.tanh()

    expected = [y.float() for y in exponentials(x.double())]
    assert_close(lowered(exponentials, x, x), expected, rtol=5e-7, atol=1e-37, equal_nan=True)


@pytest.fixture(scope="module")
def table():
    return Table(*random_table(0, 300, 7))


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize("search", [MCTS(40), MCTS(40, max_depth=2), GumbelMCTS(40)])
def test_a_search_gives_the_same_plan_at_any_batch(table, search, explore):
    compiled = CompiledSimulator(table, torch.arange(5))
    for roots in torch.arange(300), torch.arange(300).flip(0), torch.tensor([3]), torch.arange(0):
        legal = table.logits[roots] > table.logits[roots].amax(dim=1, keepdim=True) - 1
        plans = [
            search(each, roots, torch.Generator().manual_seed(0), legal=legal, explore=explore)
            for each in (compiled, table)
        ]
        assert_close(*plans, atol=0, rtol=0)


def test_searches_leave_each_others_results_alone(table):
    compiled, search = CompiledSimulator(table, torch.arange(5)), MCTS(30)
    batches = torch.arange(120).view(-1, 3)
    with ThreadPoolExecutor(4) as pool:
        forests = list(pool.map(lambda x: search.inspect(compiled, x, explore=False), batches))
    for forest, roots in zip(forests, batches, strict=True):
        expected = search.inspect(table, roots, explore=False)
        assert_close(forest.plan, expected.plan)
        assert_close(forest.q_values(), expected.q_values(), equal_nan=True)


def test_a_network_follows_its_weights_and_a_copy_its_own():
    def scramble(network):
        for weight in network.parameters():
            nn.init.normal_(weight, std=0.3)

    def agrees(compiled):
        plans = [MCTS(20)(x, state, explore=False) for x in (compiled, compiled.simulator)]
        return (plans[0].visits == plans[1].visits).all(dim=1).float().mean() > 0.9

    network, state = MuZeroSimulator((1, 4), 3, width=16, bins=5).eval(), torch.randn(64, 16)
    compiled = CompiledSimulator(network, state)
    twin = deepcopy(compiled)
    scramble(network)
    weights = list(twin.simulator.parameters())
    nn.utils.vector_to_parameters(torch.randn(sum(map(torch.numel, weights))) * 0.3, weights)
    assert agrees(compiled)
    assert agrees(twin)


class Position(NamedTuple):
    lit: torch.Tensor
    moves: torch.Tensor


class Lamps:
    def predict(self, position):
        return (~position.lit).log(), position.moves / 9

    def step(self, position, action):
        lit = position.lit.scatter(1, action[:, None], True)
        after = Position(lit, position.moves + action.byte())
        return after, (after.moves % 3).double(), -(~lit).any(dim=1).float()


def test_a_tuple_state_keeps_its_fields_and_dtypes():
    state = Position(torch.eye(5, dtype=torch.bool).T, torch.arange(5, dtype=torch.uint8))
    plans = [
        MCTS(50)(x, state, explore=False) for x in (CompiledSimulator(Lamps(), state), Lamps())
    ]
    assert_close(*plans)


def stepping(step):
    return SimpleNamespace(
        predict=lambda state: (state, state[:, 0]),
        step=lambda state, action: (step(state), state[:, 0], state[:, 1]),
    )


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda x: x if x.sum() > 0 else -x, "into Python"),
        (lambda x: torch.tensor(x.tolist()), "into Python"),
        (lambda x: torch.tensor([[x[0, 0], x[0, 1]]]), "into Python"),
        (lambda x: torch.from_numpy(x.numpy() + 1), "into Python"),
        (lambda x: torch.Tensor([[x[0, 0], x[0, 1]]]), "into Python"),
        (lambda x: x.new_tensor([[x[0, 0], x[0, 1]]]), "into Python"),
        (lambda x: x[:, list(x[0].long())], "into Python"),
        (lambda x: torch.rand_like(x), "random"),
        (nn.Dropout(), "random"),
        (lambda x: x.add_(1), "in place"),
        (nn.BatchNorm1d(2), "in place"),
        (lambda x: x[x > -1][None], "mask"),
        (lambda x: x.sort().values, "calls sort,"),
        (lambda x: x.bfloat16().float(), "bfloat16"),
        (lambda x: x.view(torch.int32).float(), "bits"),
        (lambda x: x.repeat(1, 10**5)[:, :2], "bytes"),
        (lambda x: x.double(), "turned a state"),
        (lambda x: x - x.mean(dim=0), "a row alone"),
    ],
)
def test_what_cannot_be_compiled_is_refused_by_its_cause(step, cause):
    state = torch.arange(6.0).view(3, 2)
    with pytest.raises(UserError, match=f"SimpleNamespace cannot be compiled: .*{cause}"):
        CompiledSimulator(stepping(step), state)
    assert state.flatten().tolist() == list(range(6))


def test_a_goal_for_each_row_is_refused_though_the_first_step_is_alike():
    goals = torch.tensor([-3, 3])

    def step(place, action):
        place = place + 2 * action - 1
        reward = (place == goals[torch.arange(len(place))]).float()
        return place, reward, 1 - reward

    line = SimpleNamespace(step=step, predict=lambda x: (torch.zeros(len(x), 2), x * 0.0))
    with pytest.raises(UserError, match="belongs in the state"):
        CompiledSimulator(line, torch.zeros(2, dtype=torch.long))


def test_faults_are_named(table):
    table = Table(*(part.clone() for part in table))
    compiled, search = CompiledSimulator(table, torch.arange(5)), MCTS(5)
    with pytest.raises(UserError, match="compiled for rows of"):
        search(compiled, torch.zeros(3))
    with pytest.raises(UserError, match=r"out of range \(row 1\)"):
        search(compiled, torch.tensor([0, 10**9]))
    table.reward[2] = nan
    with pytest.raises(UserError, match=r"reward that is not finite \(row 2\)"):
        search(compiled, torch.arange(3))
    table.next[:] = -301
    with pytest.raises(UserError, match=r"out of range \(row 0\)"):
        search(compiled, torch.arange(2))
