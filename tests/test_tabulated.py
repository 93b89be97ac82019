import pytest
import torch
from torch import nn
from torch.testing import assert_close
from toys import warmed_up

from structrl.agents import r2d2_learner
from structrl.agents.tabulated import can_tabulate, tabulate
from structrl.runs.opening import torch_threads


@pytest.mark.parametrize(
    ("names", "settings", "rows"),
    [
        (["graph-ais"], {}, 16),
        (["min-ais", "paper"], {"learner.bfloat16": False}, 70),
        (["r2d2"], {"learner.burn_in": 0, "agent.belief.dim": 13}, 5),
    ],
)
def test_tabulating_changes_no_loss_and_no_gradient(monkeypatch, names, settings, rows):
    agent, *layers = names
    task, settings = "MiniGrid-Empty-5x5-v0", settings | {"training.envs": 2}
    trainers = [warmed_up(agent, task, *layers, steps=400, **settings) for _ in range(2)]
    batch = trainers[0].replay.sample(rows).batch
    assert can_tabulate(trainers[0].agent, batch.observation)
    assert 0 < (batch.step[:, 0] == 0).sum() < rows or rows < 64

    def outcome(learner):
        learner.optimizer.param_groups[0]["lr"] = 0
        # The target must differ from the agent, or a mix-up of the two would not show.
        for weight in learner.target.parameters():
            weight.detach().mul_(1.5)
        with torch_threads(2):
            metrics = learner.update(batch)
        return metrics, [weight.grad for weight in learner.parameters]

    fast = outcome(trainers[0].learner)
    monkeypatch.setattr(r2d2_learner, "can_tabulate", lambda *_: False)
    assert_close(fast, outcome(trainers[1].learner), atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"agent.belief.norm": True},
        {"agent.belief": "BeliefGRU"},
        {"agent.encoder.one_hot": False, "agent.encoder.standardize": True},
    ],
)
def test_an_agent_that_would_notice_is_not_tabulated(settings):
    trainer = warmed_up("r2d2", "doorkey", steps=0, **settings)
    assert not can_tabulate(trainer.agent, torch.zeros(1, dtype=torch.uint8))


@pytest.mark.parametrize(
    "change",
    [
        lambda agent: agent.belief.register_forward_hook(print),
        lambda agent: agent.belief.rnn.register_full_backward_hook(print),
        lambda agent: agent.objectives["observation"].register_forward_hook(print),
        lambda agent: setattr(agent.belief, "norm", nn.LayerNorm(136)),
        lambda agent: setattr(agent.belief, "rnn", nn.LSTM(136, 128, 2, bias=False)),
        lambda agent: setattr(agent.perception, "convert", lambda x: x / 10),
        lambda agent: agent.objectives.update({"own": nn.Identity()}),
    ],
)
def test_nor_is_one_that_was_changed_by_hand(change):
    agent, observation = warmed_up("min-op", "doorkey", steps=0).agent, torch.zeros(1).byte()
    assert can_tabulate(agent, observation)
    change(agent)
    assert not can_tabulate(agent, observation)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bool, torch.long])
@pytest.mark.parametrize("shape", [(), (1,), (3, 4)])
def test_the_table_holds_each_observation_once(dtype, shape):
    observation = torch.randint(2, (50, 40, *shape)).to(dtype)[:, ::2]
    table, number = tabulate(observation)
    assert torch.equal(table[number], observation)
    assert len(table) == len(observation.flatten(0, 1).unique(dim=0))
