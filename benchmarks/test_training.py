"""Training through `structrl.train`, beside a plain eager update of the paper's size."""

import json
from copy import deepcopy
from itertools import pairwise
from time import perf_counter

import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss

import structrl
from structrl.agents import Agent, Learner
from structrl.training import Trainer

ALONE, ACTING = "the update alone", "with ten steps"


def plain():
    """Min-OP on a fixed tensor, with no replay and no target update."""

    def elu_mlp(*widths):
        pairs = pairwise(widths)
        return nn.Sequential(*(x for pair in pairs for x in (nn.Linear(*pair), nn.ELU())))

    online = nn.ModuleList(
        [
            elu_mlp(155, 128, 128),
            nn.LSTM(128, 128, batch_first=True),
            elu_mlp(128, 128, 128, 7)[:-1],
        ]
    )
    target, predictor = deepcopy(online), elu_mlp(135, 64, 147)[:-1]
    optimizer = torch.optim.Adam([*online.parameters(), *predictor.parameters()])
    inputs = torch.randn(256, 20, 155)

    def update():
        encoder, lstm, head = online
        with torch.no_grad():
            _, memory = lstm(encoder(inputs[:, :5]))
            lagged = target[2](target[1](target[0](inputs))[0][:, 10:])
        latent, _ = lstm(encoder(inputs[:, 5:]), memory)
        predicted = predictor(torch.cat([latent[:, :10], inputs[:, 6:16, 147:154]], dim=-1))
        loss = mse_loss(head(latent)[:, :10], lagged) + mse_loss(predicted, inputs[:, 6:16, :147])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return update


def milliseconds_per_update(out, *names, updates, overrides):
    """With the steps that come with it, in the best of four stretches of `updates`."""
    every = updates * (10 if names[1] == "doorkey" else 4)
    # A nearly empty replay would hold fewer distinct views than a real run's, and be quicker.
    start = 50_000 if names[1] == "doorkey" else every
    settings = {"training.learning_starts": start, "training.log_every": every} | overrides
    run = structrl.train(*names, out=out, steps=start + 5 * every, overrides=settings)
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    stretches = pairwise(lines[-5:])
    return min(
        1000 * (b["seconds"] - a["seconds"]) / (b["updates"] - a["updates"]) for a, b in stretches
    )


@pytest.fixture
def clock(monkeypatch):
    """From now on, list the seconds of each call of a method."""

    def start(owner, name):
        method, seconds = getattr(owner, name), []

        def clocked(*arguments, **keywords):
            started = perf_counter()
            result = method(*arguments, **keywords)
            seconds.append(perf_counter() - started)
            return result

        monkeypatch.setattr(owner, name, clocked)
        return seconds

    return start


def test_plain_update(benchmark, note):
    assert benchmark.pedantic(plain(), rounds=100).isfinite()
    for row in ALONE, ACTING:
        note("update", row, "plain update", 1000 * benchmark.stats["min"])


@pytest.mark.parametrize("agent", ["min-op", "graph-op"])
def test_ten_steps_and_an_update(note, clock, tmp_path, agent):
    updates = clock(Learner, "update")
    found = milliseconds_per_update(tmp_path, agent, "doorkey", "paper", updates=20, overrides={})
    note("update", ALONE, agent, 1000 * min(updates))
    note("update", ACTING, agent, found)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("way", ["eager", "CUDA graph", "CUDA graph, bfloat16"])
@pytest.mark.parametrize("agent", ["min-op", "graph-op", "muzero", "partial-reasoning"])
def test_paper_on_gpu(note, tmp_path, monkeypatch, agent, way):
    if way == "eager":
        monkeypatch.setattr(Learner, "use_cuda_graph", lambda learner: None)
    task, updates = ("doorkey", 40) if agent.endswith("-op") else ("dynobs-pass", 10)
    settings = {"training.device": "cuda", "learner.bfloat16": "bfloat16" in way}
    found = milliseconds_per_update(
        tmp_path, agent, task, "paper", updates=updates, overrides=settings
    )
    note("gpu-training", agent, way, found)


@pytest.mark.parametrize(
    "names",
    [
        ("partial-reasoning", "dynobs-pass"),
        ("muzero", "dynobs-pass"),
        ("model-free", "dynobs-pass"),
        ("graph-op", "doorkey"),
        ("r2d2", "doorkey"),
        ("muzero", "CartPole-v1"),
        ("r2d2", "CartPole-v1"),
    ],
    ids=" ".join,
)
def test_share_outside_the_networks_and_the_search(note, clock, tmp_path, names):
    calls = clock(Trainer, "advance"), clock(Agent, "decide"), clock(Learner, "update")
    structrl.train(*names, out=tmp_path, steps=12_000)
    row, (whole, *inside) = " on ".join(names), map(sum, calls)
    note("shares", row, "steps a second", 12_000 / whole)
    note("shares", row, "% outside networks and search", 100 - 100 * sum(inside) / whole)
