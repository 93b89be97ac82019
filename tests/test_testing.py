"""For each property, a subtly broken block that it catches, and sound ones that it lets pass."""

import random

import pytest
import torch
from torch import nn

import structrl as s
from structrl import testing
from structrl.catalog import KINDS
from structrl.cli import main
from structrl.protocols import Filtered, Slots
from structrl.testing import checks


def wrapped(block, forward, **attributes):
    """A maker of `block`, called through `forward(inner, *inputs)`."""

    class Wrapped(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.inner = block(dim)
            for name, make in attributes.items():
                setattr(self.inner, name, make(dim))

        def forward(self, *inputs, **keywords):
            return forward(self.inner, *inputs, **keywords)

    return Wrapped


def soft(forward, **attributes):
    return "filter", wrapped(s.PISoftAttention, forward, **attributes)


def mixed_by(weights, slots):
    return Filtered(weights @ slots, weights)


def exp_by_hand(f, x):
    weights = f.scores(x).exp()
    return mixed_by(weights / weights.sum(dim=-1, keepdim=True), f.value(x))


def decoder(change):
    return "decoder", wrapped(s.PatchDecoder, lambda f, x: change(f(x)))


def lstm(forward):
    return "belief", wrapped(s.BeliefLSTM, forward)


def graph(forward, causal=True):
    return "predictor", wrapped(lambda dim: s.KNNGraphPredictor(dim, 2, 3, causal=causal), forward)


def simulator(step):
    class Broken(s.MuZeroSimulator):
        def step(self, state, action):
            return step(super().step(state, action), state)

    return "simulator", lambda dim: Broken((4, dim), 3)


def search(forward):
    return "search", wrapped(s.MCTS, forward)


def with_discount(change):
    return search(lambda f, t, *x, **k: f(t._replace(discount=change(t.discount)), *x, **k))


class OwnFirstSlot(s.SlotAttention):
    def forward(self, tokens, initial=None):
        return super().forward(tokens, None if initial is None else initial + initial[:, :1])


class OverTokens(s.SlotAttention):
    def forward(self, tokens):
        slots, attention = super().forward(tokens)
        return Slots(slots, attention / attention.sum(dim=2, keepdim=True))


BROKEN = {
    "shapes": soft(lambda f, x: f(x)._replace(weights=f(x).weights.squeeze(0))),
    "weights_sum_to_one": soft(lambda f, x: mixed_by(f.scores(x).softmax(dim=1), x)),
    "permutation_invariance": soft(lambda f, x: f(x + 0.01 * x[:, :1])),
    "rows_independent": soft(lambda f, x: f(x - 0.01 * x.mean())),
    "inputs_unchanged": soft(lambda f, x: f(x.relu_())),
    "finite": soft(exp_by_hand),
    "gradients": soft(lambda f, x: mixed_by(f(x).weights.detach(), f.value(x))),
    "same_seed": soft(lambda f, x: f(x + random.SystemRandom().random())),
    "state_dict": soft(lambda f, x: f(x + f.shift), shift=torch.randn),
    "dtype": soft(lambda f, x: f(x)._replace(weights=f(x).weights.float())),
    "device": soft(lambda f, x: f(x + torch.ones(x.shape[-1]))),
    "attention_sums_to_one": ("slots", OverTokens),
    "token_order_invariance": ("slots", wrapped(s.SlotAttention, lambda f, x: f(x.cumsum(dim=1)))),
    "initial_slot_equivariance": ("slots", OwnFirstSlot),
    "masks_sum_to_one": decoder(lambda out: out._replace(masks=out.masks.sigmoid())),
    "image_mixes_parts": decoder(lambda out: out._replace(image=out.parts.mean(dim=1))),
    "slot_equivariance": ("decoder", wrapped(s.PatchDecoder, lambda f, x: f(x + 0.1 * x[:, :1]))),
    "no_later_inputs": lstm(lambda f, x, *rest: f(x - x.mean(dim=1, keepdim=True), *rest)),
    "memory_cleared": lstm(lambda f, x, first, c: f(x, first.all(dim=0).expand_as(first), c)),
    "step_by_step": lstm(lambda f, x, first, c: f(x, first, c and (c[0], 0 * c[1]))),
    "no_later_steps": graph(lambda f, *inputs: f(*inputs), causal=False),
    "no_padding": graph(lambda f, *inputs: f(*inputs[:3])),
    "row_equivariance": graph(lambda f, x, *rest: f(x + 0.1 * x[:1, :1], *rest)),
    "state_kept": simulator(lambda out, state: out._replace(state=state.add_(out.state))),
    "discount_in_range": simulator(lambda out, _: out._replace(discount=1 / out.discount)),
    "visits_and_policy_add_up": search(
        lambda f, *x, **k: (plan := f(*x, **k))._replace(visits=plan.visits + (plan.visits > 5))
    ),
    "legal_actions_only": search(
        lambda f, *x, legal, explore: f(*x, legal=None if explore else legal, explore=explore)
    ),
    "generator_decides": search(lambda f, table, state, _, **k: f(table, state, **k)),
    "nothing_beyond_the_end": with_discount(lambda discount: discount.where(discount != 0, 0.01)),
    "opponents_oppose": with_discount(torch.abs),
}


def test_every_property_has_a_broken_block():
    assert {check.__name__ for kind in KINDS for check in checks(kind, print)} == set(BROKEN)


@pytest.mark.parametrize("name", BROKEN)
def test_a_property_catches_its_fault(name):
    (check,) = [check for check in checks(*BROKEN[name]) if check.__name__ == name]
    with pytest.raises(AssertionError, match=f"^{name}: (?![A-Z][A-Za-z]*Error)|^device: .*device"):
        check()


def test_a_failure_gives_the_smallest_input():
    only_from_four = soft(lambda f, x: f(x + x[:, :1] * (x.shape[1] > 3)))[1]
    with pytest.raises(
        AssertionError, match=r"permutation_invariance.*\n.* at 8, slots\[2, 4, 8\]"
    ):
        testing.check_filter(only_from_four)


def noisy(f, x):
    return mixed_by((f.scores(x) + torch.randn_like(f.scores(x))).softmax(dim=-1), f.value(x))


def test_a_sound_block_passes_though_it_is_random_or_has_a_batch_norm():
    testing.check_filter(soft(noisy)[1])
    testing.check_filter(soft(lambda f, x: f(f.norm(x.mT).mT), norm=nn.BatchNorm1d)[1])


def test_noise_does_not_hide_a_fault():
    with pytest.raises(AssertionError, match="permutation_invariance: the mean"):
        testing.check_filter(soft(lambda f, x: noisy(f, x + x[:, :1]))[1])


def test_a_hand_written_simulator_is_checked_on_states_of_its_own():
    table = testing.strategies.Table.random(torch.Generator().manual_seed(0))
    testing.check_simulator(lambda _: table, state=lambda x: (30 * x[:, 0, 0]).long() % 64)


def test_a_check_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    testing.check_belief(s.Memoryless)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("CellEncoder --as encoder", 0, "rows_independent"),
        ("GRUSimulator --as simulator", 0, "state_kept"),
        ("KNNGraphPredictor --as predictor --set causal=false", 1, "no_later_steps: prediction"),
        ("MeanPool --as slots", 1, "no attribute 'slots'"),
        ("TopKSemiHard --as filter --set topk=2", 2, "Did you mean 'k'"),
        ("TopKSemiHard --as filter --set queries=1e1", 0, "rows_independent"),
        ("torch.nn.BatchNorm1d --as filter --set num_features=-1", 2, "cannot be built"),
        ("torch.nn.Linear --as filter", 2, "--set in_features=VALUE"),
        ("nowhere.Filter --as filter", 2, "cannot import nowhere"),
    ],
)
def test_the_command_prints_a_table(capsys, words, status, text):
    assert main(["check", *words.split()]) == status
    assert text in "".join(capsys.readouterr())
