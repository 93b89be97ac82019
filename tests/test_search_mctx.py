"""With no noise, both searches visit what mctx's do."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
import torch
from tables import random_table

from structrl import MCTS, GumbelMCTS

ROWS = 512


def search_with_mctx(policy, table, legal, simulations, **settings):
    logits, value, following, reward, discount = (
        jnp.asarray(getattr(table, name).numpy())
        for name in ("logits", "value", "next", "reward", "discount")
    )

    def recurrent(_params, _key, action, state):
        after = following[state, action]
        answer = mctx.RecurrentFnOutput(
            reward=reward[state, action],
            discount=discount[state, action],
            prior_logits=logits[after],
            value=value[after],
        )
        return answer, after

    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=jnp.arange(ROWS))
    invalid = jnp.asarray((~legal | table.logits.isinf()).numpy())
    return policy((), jax.random.key(0), root, recurrent, simulations, invalid, **settings)


@pytest.mark.parametrize(("simulations", "actions", "depth"), [(50, 6, None), (23, 24, 2)])
@pytest.mark.parametrize("kind", [MCTS, GumbelMCTS])
def test_visits_equal_mctxs(kind, simulations, actions, depth):
    table = random_table(simulations, ROWS, actions)
    legal = torch.rand(ROWS, actions) < 0.8
    legal[:, 0] = True
    search = kind(simulations, max_depth=depth)
    ours = search(table, torch.arange(ROWS), legal=legal, explore=False)
    policy, silence = (
        (mctx.muzero_policy, {"dirichlet_fraction": 0.0})
        if kind is MCTS
        else (mctx.gumbel_muzero_policy, {"gumbel_scale": 0.0})
    )
    theirs = search_with_mctx(policy, table, legal, simulations, max_depth=depth, **silence)
    summary = theirs.search_tree.summary()
    same = (ours.visits.numpy() == np.asarray(summary.visit_counts)).all(axis=1)
    same &= np.isclose(ours.value, summary.value, atol=1e-4)
    same &= np.isclose(ours.policy, theirs.action_weights, atol=1e-4).all(axis=1)
    if kind is GumbelMCTS:
        same &= ours.action.numpy() == np.asarray(theirs.action)
    print(f"{same.sum()} of {ROWS} rows agree")
    assert same.mean() >= 0.99
