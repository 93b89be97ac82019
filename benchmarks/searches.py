"""One model, searched by structrl, by mctx and by LightZero's C++ tree."""

import sys
from importlib import import_module
from importlib.metadata import distribution

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import torch
from models import DISCOUNT, MODELS, draw_arrays

from structrl import MCTS, GumbelMCTS


def ours(batch, simulations, actions, model, kind="puct", noise=0.25, device="cpu"):
    simulator = MODELS[model](batch, actions, model, device)
    search = MCTS(simulations, noise) if kind == "puct" else GumbelMCTS(simulations)
    return lambda: search(simulator, simulator.roots, explore=noise > 0).visits.cpu().numpy()


def model_alone(batch, simulations, actions, model):
    simulator, action = MODELS[model](batch, actions, model), torch.zeros(batch, dtype=torch.long)

    @torch.no_grad()
    def search():
        simulator.predict(simulator.roots)
        for _ in range(simulations):
            simulator.predict(simulator.step(simulator.roots, action)[0])

    return search


def with_mctx(batch, simulations, actions, model, kind="puct", noise=0.25, device="cpu"):
    """The whole search is compiled, model and all."""
    arrays = jax.device_put(draw_arrays(batch, actions, model), jax.devices(device)[0])
    roots, dynamics, embedding, head = arrays

    def recurrent(_params, _key, action, state):
        mixed = (
            state @ dynamics if model == "tiny" else jax.lax.conv(state, dynamics, (1, 1), "SAME")
        )
        state = jnp.tanh(mixed + embedding[action])
        output = state.reshape(batch, -1) @ head
        reward, discount = output[:, -1], jnp.full(batch, DISCOUNT)
        step = mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=output[:, :-2], value=output[:, -2]
        )
        return step, state

    @jax.jit
    def search(key, state):
        output = state.reshape(batch, -1) @ head
        root = mctx.RootFnOutput(prior_logits=output[:, :-2], value=output[:, -2], embedding=state)
        problem = (), key, root, recurrent, simulations
        if kind == "puct":
            plan = mctx.muzero_policy(*problem, dirichlet_fraction=noise)
        else:
            plan = mctx.gumbel_muzero_policy(*problem, gumbel_scale=float(noise > 0))
        return plan.action, plan.action_weights, plan.search_tree.summary().visit_counts

    key = jax.random.key(0)
    return lambda: np.asarray(search(key, roots)[-1])


def with_lightzero(batch, simulations, actions, model):
    """Its C++ tree, in the leanest loop that we could write."""
    sys.path.append(str(distribution("lightzero").locate_file("lzero/mcts/ctree/ctree_muzero")))
    tree, simulator = import_module("mz_tree"), MODELS[model](batch, actions, model)
    rng, players, legal = np.random.default_rng(0), [-1] * batch, [list(range(actions))] * batch

    @torch.no_grad()
    def search():
        states = np.empty((simulations + 1, *simulator.roots.shape), np.float32)
        states[0] = simulator.roots.numpy()
        noise = rng.dirichlet([0.3] * actions, batch).tolist()
        roots, ranges = tree.Roots(batch, legal), tree.MinMaxStatsList(batch)
        logits = simulator.predict(simulator.roots)[0].tolist()
        roots.prepare(0.25, noise, [0.0] * batch, logits, players)
        ranges.set_delta(0.01)
        for node in range(1, simulations + 1):
            paths = tree.ResultsWrapper(batch)
            parent, row, action, to_play = tree.batch_traverse(
                roots, 19652, 1.25, DISCOUNT, ranges, paths, players
            )
            action = torch.from_numpy(np.array(action))
            state, reward, _ = simulator.step(torch.from_numpy(states[parent, row]), action)
            states[node] = state.numpy()
            logits, value = simulator.predict(state)
            answer = reward.tolist(), value.tolist(), logits.tolist()
            tree.batch_backpropagate(node, DISCOUNT, *answer, ranges, paths, to_play)
        return np.array(roots.get_distributions())

    return search
