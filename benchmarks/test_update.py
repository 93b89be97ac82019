"""One update of a belief agent at the paper's settings, beside a plain eager one of that size."""

from copy import deepcopy
from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss

from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.training import Trainer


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


def ours(agent):
    """With a fresh batch of real play from the replay each time, and the target's update."""
    recipe = compose(agent, "doorkey", ["paper"], {"training.learning_starts": 10**6})
    experiment = build_experiment(recipe)
    learner, replay, _ = build_learning(recipe, experiment)
    envs = experiment.task.make(experiment.settings.envs, "train", 0)
    trainer = Trainer(learner, replay, envs, experiment.settings)
    while trainer.step < 5000:
        trainer.advance()
    return lambda: learner.update(replay.sample(256).batch)["loss"]


@pytest.mark.parametrize("agent", ["plain", "min-op", "graph-op"])
def test_update(benchmark, agent):
    benchmark.group = "one update at the paper's settings"
    update = plain() if agent == "plain" else ours(agent)
    assert benchmark.pedantic(update, rounds=20, warmup_rounds=2).isfinite()
