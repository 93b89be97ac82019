"""Slot attention's shortcut for many tokens changes no derivative, however it is asked for."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

from structrl import SlotAttention
from structrl.encoders import shared_factor


def first(loss, tokens, weights):
    return torch.autograd.grad(loss(tokens), [tokens, *weights])


def twice_over(loss, tokens, weights):
    total = loss(tokens)
    torch.autograd.grad(total, weights[0], retain_graph=True)
    return torch.autograd.grad(total, tokens)


def second(loss, tokens, weights):
    (gradient,) = torch.autograd.grad(total := loss(tokens), tokens, create_graph=True)
    return torch.autograd.grad(total + gradient.square().sum(), [tokens, *weights])


def mapped(loss, tokens, weights):
    starts = torch.stack([tokens[:, :3], tokens[:, 3:6]]).detach()
    return torch.autograd.grad(torch.vmap(lambda start: loss(tokens, start))(starts).sum(), tokens)


def several_at_once(loss, tokens, weights):
    scales = torch.arange(3.0).double()
    return torch.autograd.grad(loss(tokens), tokens, scales, is_grads_batched=True)


def forward_over_backward(loss, tokens, weights):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(tokens, tokens.detach().sin())
        return tuple(forward_ad.unpack_dual(torch.autograd.grad(loss(dual), dual)[0]))


@pytest.mark.filterwarnings("ignore:`torch.jit.script`", "ignore:There is a performance drop")
@pytest.mark.parametrize("output", ["slots", "attention"])
@pytest.mark.parametrize(
    "derive", [first, twice_over, second, mapped, several_at_once, forward_over_backward]
)
def test_the_derivatives_are_autograds(monkeypatch, derive, output):
    monkeypatch.setattr(shared_factor, "_MANY_NUMBERS", 0)
    block = SlotAttention(6, slots=3).double()
    tokens = torch.randn(2, 300, 6, dtype=torch.double, requires_grad=True)

    def loss(tokens, start=None):
        return getattr(block(tokens, start), output).square().sum()

    arguments = loss, tokens, [*block.token_norm.parameters(), block.key.weight]
    assert "_Product" in str(
        shared_factor.SharedFactor(tokens, 3, 1).after(tokens.mT[:, :3]).grad_fn
    )
    found = derive(*arguments)
    monkeypatch.setattr(shared_factor, "_MANY_TOKENS", torch.inf)
    assert_close(found, derive(*arguments))
