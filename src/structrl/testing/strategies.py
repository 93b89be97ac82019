"""Hypothesis strategies for blocks' inputs. They shrink toward few rows and few elements."""

from math import prod
from typing import NamedTuple

import torch
from hypothesis import strategies as st
from torch import Tensor

from structrl.protocols import Prediction, Transition

# Multiples of 8, so that a block may split its width among attention heads.
widths = st.sampled_from([8, 24])
generators = st.integers(0, 999).map(lambda seed: torch.Generator().manual_seed(seed))


class Sequences(NamedTuple):
    inputs: Tensor
    first: Tensor


class Steps(NamedTuple):
    latent: Tensor
    action: Tensor
    step: Tensor
    mask: Tensor


@st.composite
def sets(draw: st.DrawFn, dim: int, least: int = 1, most: int = 7) -> Tensor:
    """Tokens or slots `[B,N,dim]`. `least` and `most` bound both B and N."""
    batch, size = (draw(st.integers(least, max(least, most))) for _ in range(2))
    return torch.randn(batch, size, dim, generator=draw(generators))


@st.composite
def observations(
    draw: st.DrawFn, shape: tuple[int, ...], symbols: tuple[int, ...] | None = None, least: int = 1
) -> Tensor:
    """An encoder's input `[B,*shape]`: floats in [0, 1), or whole numbers below `symbols`."""
    uniform = torch.rand(draw(st.integers(least, 3)), prod(shape), generator=draw(generators))
    return (
        (uniform * torch.tensor(symbols)).floor().view(-1, *shape)
        if symbols
        else uniform.view(-1, *shape)
    )


@st.composite
def sequences(draw: st.DrawFn, dim: int, least: int = 1) -> Sequences:
    """A belief's `inputs[B,T,dim]` and `first[B,T]`."""
    inputs = draw(sets(dim, least))
    return Sequences(inputs, torch.rand(inputs.shape[:2], generator=draw(generators)) < 0.25)


@st.composite
def steps(draw: st.DrawFn, dim: int, actions: int = 2, least: int = 1) -> Steps:
    """A predictor's inputs: windows that start anywhere in their episodes, some of them padded."""
    latent, generator = draw(sets(dim, least)), draw(generators)
    batch, time, _ = latent.shape
    action = torch.randint(actions, (batch, time), generator=generator)
    start = torch.randint(3, (batch, 1), generator=generator)
    length = torch.randint(1, time + 1, (batch, 1), generator=generator)
    length[0] = time
    return Steps(latent, action, start + torch.arange(time), torch.arange(time) < length)


class Table(NamedTuple):
    """A simulator whose states are the numbers below S. All but `value[S]` are `[S,A]`."""

    logits: Tensor
    value: Tensor
    next: Tensor
    reward: Tensor
    discount: Tensor

    @classmethod
    def blank(cls, states: int, actions: int) -> "Table":
        """Every action is legal, earns nothing and leads to state 0."""
        zeros = torch.zeros(states, actions)
        return cls(zeros, torch.zeros(states), zeros.long(), zeros.clone(), zeros + 1)

    @classmethod
    def random(cls, generator: torch.Generator, states: int = 64, actions: int = 5) -> "Table":
        """One with illegal actions, endings and opponents. Action 0 is always legal."""
        logits, reward, value = torch.randn(3, states, actions, generator=generator)
        logits[:, 1:][torch.rand(states, actions - 1, generator=generator) < 0.3] = -torch.inf
        following = torch.randint(states, logits.shape, generator=generator)
        kind = torch.randint(4, logits.shape, generator=generator)
        return cls(logits, value[:, 0], following, reward, torch.tensor([0.9, 0.9, 0, -1])[kind])

    def predict(self, state: Tensor) -> Prediction:
        return Prediction(self.logits[state], self.value[state])

    def step(self, state: Tensor, action: Tensor) -> Transition:
        return Transition(*(x[state, action] for x in (self.next, self.reward, self.discount)))


def tables(states: int = 16, least: int = 1) -> st.SearchStrategy[Table]:
    """Random simulators to search."""
    return st.builds(Table.random, generators, st.just(states), st.integers(least, 5))
