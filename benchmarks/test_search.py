"""Whole searches beside mctx's, on one tiny model, so that the tree is what is timed."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
import torch

from structrl import MCTS
from structrl.protocols import Prediction, Transition

WIDTH = 64
DISCOUNT = 0.99
SIZES = [(1, 25, 15), (16, 25, 15), (256, 10, 4), (256, 25, 15), (256, 50, 18), (1024, 50, 18)]

sizes = pytest.mark.parametrize(
    ("batch", "simulations", "actions"), SIZES, ids=["×".join(map(str, size)) for size in SIZES]
)


def draw_arrays(batch, actions):
    """The roots, the dynamics' matrix, each action's embedding, and the head."""
    rng = np.random.default_rng(0)
    shapes = (batch, WIDTH), (WIDTH, WIDTH), (actions, WIDTH), (WIDTH, actions + 2)
    scales = 1, WIDTH**-0.5, 1, WIDTH**-0.5
    return [rng.normal(0, *pair).astype(np.float32) for pair in zip(scales, shapes, strict=True)]


class TorchModel:
    def __init__(self, dynamics, embedding, head):
        self.dynamics, self.embedding = dynamics, embedding
        self.prediction, self.reward = head[:, :-1].contiguous(), head[:, -1].contiguous()

    def predict(self, state):
        output = state @ self.prediction
        return Prediction(output[:, :-1], output[:, -1])

    def step(self, state, action):
        state = self.embedding.index_select(0, action).addmm_(state, self.dynamics).tanh_()
        reward = state @ self.reward
        return Transition(state, reward, torch.full_like(reward, DISCOUNT))


def our_search(batch, simulations, actions, noise):
    roots, *weights = map(torch.from_numpy, draw_arrays(batch, actions))
    search, model = MCTS(simulations, noise_fraction=noise), TorchModel(*weights)
    return lambda: search(model, roots).visits.numpy()


def mctx_search(batch, simulations, actions, noise):
    roots, dynamics, embedding, head = map(jnp.asarray, draw_arrays(batch, actions))

    def recurrent(_params, _key, action, state):
        state = jnp.tanh(state @ dynamics + embedding[action])
        output = state @ head
        reward, discount = output[:, -1], jnp.full(batch, DISCOUNT)
        step = mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=output[:, :-2], value=output[:, -2]
        )
        return step, state

    @jax.jit
    def search(key, state):
        output = state @ head
        root = mctx.RootFnOutput(prior_logits=output[:, :-2], value=output[:, -2], embedding=state)
        plan = mctx.muzero_policy((), key, root, recurrent, simulations, dirichlet_fraction=noise)
        return plan.action, plan.search_tree.summary().visit_counts

    key = jax.random.key(0)
    return lambda: np.asarray(search(key, roots)[1])


@sizes
@pytest.mark.parametrize("make_search", [our_search, mctx_search], ids=["structrl", "mctx"])
def test_search(benchmark, make_search, batch, simulations, actions):
    benchmark.group = f"batch {batch}, {simulations} simulations, {actions} actions"
    search = make_search(batch, simulations, actions, noise=0.25)
    visits = benchmark.pedantic(search, rounds=20, warmup_rounds=2)
    assert (visits.sum(axis=1) == simulations).all()


@sizes
def test_both_do_the_same_search(batch, simulations, actions):
    ours, theirs = (make(batch, simulations, actions, 0.0)() for make in (our_search, mctx_search))
    assert (ours == theirs).all(axis=1).mean() >= 0.99
