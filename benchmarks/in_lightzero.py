"""LightZero, in an environment of its own, since it needs Python 3.11 and NumPy 1.

in_lightzero.py search THREADS SIZES   prints each size's best seconds in both loops, as JSON
in_lightzero.py cartpole SEED          trains with its own settings, and says if it has solved
"""

import json
import sys
from timeit import repeat
from types import SimpleNamespace

import numpy as np
import torch
from easydict import EasyDict
from lzero.entry import train_muzero
from lzero.mcts import MuZeroMCTSCtree
from lzero.mcts.ctree.ctree_muzero import mz_tree
from lzero.worker import MuZeroEvaluator
from models import DISCOUNT, MODELS
from zoo.classic_control.cartpole.config.cartpole_muzero_config import create_config, main_config


def as_it_ships(batch, simulations, actions, model):
    simulator, rng = MODELS[model](batch, actions, model), np.random.default_rng(0)
    scalars = {"support_scale": 1, "categorical_distribution": False}
    settings = {"num_simulations": simulations, "discount_factor": DISCOUNT, "device": "cpu"}
    mcts = MuZeroMCTSCtree(EasyDict(settings, model=scalars))
    # This model gives plain values, which need no decoding.
    mcts.inverse_scalar_transform_handle = lambda value: value

    def infer(state, action):
        state, reward, _ = simulator.step(state, action)
        logits, value = simulator.predict(state)
        return SimpleNamespace(latent_state=state, reward=reward, policy_logits=logits, value=value)

    network = SimpleNamespace(eval=lambda: None, recurrent_inference=infer)
    players, legal = [-1] * batch, [list(range(actions))] * batch

    def search():
        roots, noise = mcts.roots(batch, legal), rng.dirichlet([0.3] * actions, batch).tolist()
        logits = simulator.predict(simulator.roots)[0].tolist()
        roots.prepare(0.25, noise, [0.0] * batch, logits, players)
        mcts.search(roots, network, simulator.roots.numpy(), players)
        return roots.get_distributions()

    return search


def lean_loop(batch, simulations, actions, model):
    """Its C++ tree, in the leanest loop that we could write."""
    simulator = MODELS[model](batch, actions, model)
    rng, players, legal = np.random.default_rng(0), [-1] * batch, [list(range(actions))] * batch

    def search():
        states = np.empty((simulations + 1, *simulator.roots.shape), np.float32)
        states[0] = simulator.roots.numpy()
        noise = rng.dirichlet([0.3] * actions, batch).tolist()
        roots, ranges = mz_tree.Roots(batch, legal), mz_tree.MinMaxStatsList(batch)
        logits = simulator.predict(simulator.roots)[0].tolist()
        roots.prepare(0.25, noise, [0.0] * batch, logits, players)
        ranges.set_delta(0.01)
        for node in range(1, simulations + 1):
            paths = mz_tree.ResultsWrapper(batch)
            parent, row, action, to_play = mz_tree.batch_traverse(
                roots, 19652, 1.25, DISCOUNT, ranges, paths, players
            )
            action = torch.from_numpy(np.array(action))
            state, reward, _ = simulator.step(torch.from_numpy(states[parent, row]), action)
            states[node] = state.numpy()
            logits, value = simulator.predict(state)
            answer = reward.tolist(), value.tolist(), logits.tolist()
            mz_tree.batch_backpropagate(node, DISCOUNT, *answer, ranges, paths, to_play)
        return roots.get_distributions()

    return search


@torch.no_grad()
def best_seconds(make, case):
    search = make(*case)
    assert all(sum(visits) == case[1] for visits in search())
    (first,) = repeat(search, number=1, repeat=1)
    return min(repeat(search, number=1, repeat=min(max(int(1 / first), 3), 200)))


def cartpole(seed):
    evaluate = MuZeroEvaluator.eval

    def announce(*arguments, **keywords):
        solved, scores = evaluate(*arguments, **keywords)
        if solved:
            print("\nsolved", flush=True)
        return solved, scores

    MuZeroEvaluator.eval = announce
    train_muzero([main_config, create_config], seed=seed)


if __name__ == "__main__":
    if sys.argv[1] == "search":
        torch.set_num_threads(int(sys.argv[2]))
        cases, loops = json.loads(sys.argv[3]), (as_it_ships, lean_loop)
        print(json.dumps([[best_seconds(make, case) for make in loops] for case in cases]))
    else:
        cartpole(int(sys.argv[2]))
