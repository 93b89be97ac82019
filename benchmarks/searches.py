"""One model, searched by structrl and by mctx."""

from functools import cache

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import torch
from models import DISCOUNT, MODELS, draw_arrays

from structrl import MCTS, CompiledSimulator, GumbelMCTS


def ours(batch, simulations, actions, model, kind="puct", noise=0.25, device="cpu", compiled=False):
    simulator = MODELS[model](batch, actions, model, device)
    roots = simulator.roots
    prepare = cache(lambda: CompiledSimulator(simulator, roots) if compiled else simulator)
    search = MCTS(simulations, noise) if kind == "puct" else GumbelMCTS(simulations)
    return lambda: search(prepare(), roots, explore=noise > 0).visits.cpu().numpy()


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
