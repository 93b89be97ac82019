"""Slot attention's shortcut for many tokens changes no derivative, however it is asked for."""

import pytest
import torch
from torch import func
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
    return func.vmap(func.grad(loss))(torch.stack([tokens, tokens.square()]))


def forward_over_backward(loss, tokens, weights):
    return func.jvp(func.grad(loss), (tokens,), (tokens.sin(),))


@pytest.mark.filterwarnings("ignore:`torch.jit.script`", "ignore:There is a performance drop")
@pytest.mark.parametrize("output", ["slots", "attention"])
@pytest.mark.parametrize("derive", [first, twice_over, second, mapped, forward_over_backward])
def test_the_derivatives_are_autograds(monkeypatch, derive, output):
    monkeypatch.setattr(shared_factor, "_MANY_NUMBERS", 0)
    block = SlotAttention(6, slots=3).double()
    tokens = torch.randn(2, 300, 6, dtype=torch.double, requires_grad=True)

    def loss(tokens):
        return getattr(block(tokens, tokens[:, :3]), output).square().sum()

    arguments = loss, tokens, [*block.token_norm.parameters(), block.key.weight]
    assert "_Product" in str(shared_factor.products_with(tokens, 3, 1)(tokens[:, :3], True).grad_fn)
    found = derive(*arguments)
    monkeypatch.setattr(shared_factor, "_MANY_TOKENS", torch.inf)
    assert_close(found, derive(*arguments))
