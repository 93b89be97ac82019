"""The belief, its learner and the exploration bonus."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn, tensor
from torch.testing import assert_close
from toys import QUICK

import structrl as s
from structrl.agents.batches import split_burn_in
from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.errors import UserError
from structrl.protocols import Batch, Carry
from structrl.training import Trainer


def make_agent(**objectives):
    perception = s.Perception(s.MLPEncoder((3,), dim=8))
    return s.BeliefAgent(perception, s.BeliefLSTM(8 + 2 + 1, 8), s.QNetwork(8, 2), 2, objectives)


def ais_agent():
    observation = s.ObservationObjective(s.KNNGraphPredictor(8, 2, 3))
    return make_agent(observation=observation, reward=s.RewardObjective(8, 2))


def make_batch(lengths, starts, terminates=True, window=8):
    rows, last = len(lengths), tensor(lengths)[:, None] - 1
    return Batch(
        observation=torch.randn(rows, window + 1, 3),
        action=torch.randint(2, (rows, window)),
        reward=torch.randn(rows, window),
        terminated=(torch.arange(window) == last) & terminates,
        mask=torch.arange(window) <= last,
        step=tensor(starts)[:, None] + torch.arange(window),
        carry=Carry((torch.randn(rows, 8), torch.randn(rows, 8)), torch.randint(2, (rows,))),
        last_reward=torch.randn(rows),
    )


def make_learner(agent=None, **settings):
    sizes = {"discount": 0.9, "length": 4, "burn_in": 2, "n_step": 3}
    return s.R2D2Learner(agent or make_agent(), **sizes | settings)


def make_trainer(agent, task, **overrides):
    recipe = compose(agent, task, overrides=QUICK | overrides)
    experiment = build_experiment(recipe)
    learner, replay, bonus = build_learning(recipe, experiment)
    envs = experiment.task.make(experiment.settings.envs, "train", 0)
    return Trainer(learner, replay, envs, experiment.settings, bonus)


@given(batch=st.integers(1, 4), time=st.integers(1, 9), seed=st.integers(0, 999))
def test_a_belief_over_a_sequence_equals_a_cell_that_is_cleared_at_first(batch, time, seed):
    torch.manual_seed(seed)
    belief, cell = s.BeliefLSTM(3, 5), nn.LSTMCell(3, 5)
    cell.load_state_dict({k[:-3]: weight for k, weight in belief.rnn.state_dict().items()})
    inputs, first = torch.randn(batch, time, 3), torch.rand(batch, time) < 0.3
    memory = torch.randn(batch, 5), torch.randn(batch, 5)
    latent, carry = belief(inputs, first, memory)
    for t in range(time):
        memory = cell(inputs[:, t], tuple(x * ~first[:, t, None] for x in memory))
        assert_close(latent[:, t], memory[0])
    assert_close(carry, memory)


@pytest.mark.parametrize("burn_in", [0, 3])
def test_replay_gives_the_q_values_that_acting_saw(burn_in):
    still = {"training.learning_starts": 10**6, "training.epsilon_end": 1, "replay.capacity": 200}
    trainer = make_trainer("r2d2", "CartPole-v1", **still, **{"learner.burn_in": burn_in})
    for _ in range(120):
        trainer.advance()
    batch, agent = trainer.replay.sample(100).batch, trainer.learner.agent
    windows = split_burn_in(batch, burn_in, trainer.learner.frames)
    memory = agent(windows.prefix, windows.memory)[1] if burn_in else windows.memory
    replayed = agent.values(agent(windows.history, memory)[0].latent).amax(dim=-1)
    assert 0 < (batch.step[:, 0] == 0).sum() < 100
    for row, real in enumerate(windows.batch.mask.sum(dim=1)):
        skip = burn_in if batch.step[row, 0] else 0
        assert_close(replayed[row, :real], batch.value[row, skip : skip + real])


class Table(nn.Module):
    def __init__(self, *values):
        super().__init__()
        self.values = nn.Parameter(tensor(values))

    def forward(self, latent):
        return self.values.expand(*latent.shape[:-1], -1)


@pytest.mark.parametrize(
    ("terminates", "gap", "targets"),
    [
        (True, 0, [0.81, 0.9, 1]),
        # The agent prefers action 1, which the target network values at 10, though its best is 20.
        (False, 0, [8.1, 9, 10]),
        (True, 0.1, [0.81 - 1, 0.9 - 1, 1 - 1]),
    ],
)
def test_targets_are_double_q_and_keep_the_final_reward(terminates, gap, targets):
    agent = make_agent()
    agent.values = Table(-1.0, 0.0)
    learner = make_learner(agent, n_step=5, burn_in=0, action_gap=gap)
    learner.target.values = Table(20.0, 10.0)
    batch = make_batch([3], [0], terminates)
    batch = batch._replace(reward=tensor([[0.0, 0, 1, 7, 7, 7, 7, 7]]), action=torch.ones(1, 8))
    assert_close(learner.update(batch)["value_loss"], tensor(targets).square().mean())


def test_padding_and_what_came_before_an_episode_add_no_loss():
    batch, learner = make_batch([1, 3, 4, 8], [0, 5, 0, 9], False), make_learner(ais_agent())
    padding, unseen = ~batch.mask, ~nn.functional.pad(batch.mask, (1, 0), value=True)
    scrambled = deepcopy(batch)
    scrambled.reward[padding] = scrambled.observation[unseen] = 50.0
    scrambled.terminated[padding] = scrambled.action[padding] = 1
    scrambled.carry.memory[1][0] = scrambled.last_reward[0] = 50.0
    assert_close(deepcopy(learner).update(scrambled), learner.update(batch))


@pytest.mark.parametrize(
    ("burn_in", "length", "start", "learned"),
    [(0, 8, 3, [0, 1]), (5, 2, 0, [0, 1]), (5, 8, 0, [0, 1]), (5, 8, 3, [5, 6])],
)
def test_the_gradient_skips_a_burn_in_but_not_an_episodes_start(burn_in, length, start, learned):
    batch = make_batch([length], [start])
    batch.observation.requires_grad_()
    make_learner(burn_in=burn_in, length=2, n_step=1).update(batch)
    assert batch.observation.grad[0].any(dim=1).nonzero().flatten().tolist() == learned


def test_the_target_network_trails_the_agent():
    learner = deepcopy(make_learner(target_rate=0.25, learning_rate=0.1))
    before = learner.agent.belief.rnn.bias_hh_l0.clone()
    learner.update(make_batch([8], [0]))
    after = learner.agent.belief.rnn.bias_hh_l0
    assert_close(learner.target.belief.rnn.bias_hh_l0, 0.75 * before + 0.25 * after)


SHARED = {"perception", "belief"}


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, [SHARED | {"values", "observation", "reward"}]),
        ({"second_phase": ["reward"]}, [SHARED | {"values", "observation"}, SHARED | {"reward"}]),
        (
            {"second_phase": ["value"], "detach_values": True},
            [SHARED | {"observation", "reward"}, {"values"}],
        ),
    ],
)
def test_each_phase_steps_its_own_parameters(settings, steps):
    learner, stepped = make_learner(ais_agent(), **settings), []

    def record(*_):
        names = (name for name, x in learner.agent.named_parameters() if x.grad is not None)
        stepped.append({name.removeprefix("objectives.").split(".")[0] for name in names})

    learner.optimizer.register_step_pre_hook(record)
    learner.update(make_batch([8, 8], [0, 3]))
    assert stepped == steps


def test_a_batch_of_the_five_basic_parts_is_a_batch_of_episodes_starts():
    batch, learner = make_batch([2, 8], [0, 0]), make_learner(ais_agent())
    assert_close(deepcopy(learner).update(Batch(*batch[:5])), learner.update(batch))
    with pytest.raises(UserError, match=r"needs batch\.step"):
        learner.update(batch._replace(step=None))


def test_a_view_earns_its_bonus_once_in_each_episode_and_less_in_later_ones():
    bonus = s.NoveltyBonus(reward=6, fade=1)
    views, first = [[1, 2], [3, 2], [1, 3], [1, 3]], [[1, 1], [0, 0], [0, 0], [1, 0]]
    earned = [bonus(*pair).tolist() for pair in zip(tensor(views), tensor(first), strict=True)]
    assert earned == [[6, 6], [6, 0], [0, 3], [3, 0]]


def test_the_bonus_trains_the_values_but_is_in_no_reward_or_return():
    settings = {"bonus": "NoveltyBonus", "bonus.reward": 7, "training.steps": 10_000}
    trainer = make_trainer("r2d2", "Counter-v0", **settings)
    for _ in range(60):
        trainer.advance()
    batch, metrics = trainer.replay.sample(9).batch, trainer.metrics()
    assert (batch.bonus[batch.mask] == 7).all()
    assert (batch.reward[batch.mask] == 1).all()
    assert metrics["return"] == 2
    assert metrics["value_loss"] > 7**2


@pytest.mark.parametrize(("terminates", "low", "high"), [(False, 9, 11), (True, 3.8, 4.3)])
def test_a_time_limit_is_not_taken_for_the_end(workdir, terminates, low, high):
    task = {"task.kwargs": {"length": 5, "terminates": terminates, "blind": True}}
    small = {"agent.encoder.dim": 8, "agent.belief.dim": 8, "learner.target_rate": 0.3}
    fast = {"training.discount": 0.9, "learner.learning_rate": 0.01, "learner.action_gap": 0}
    run = s.train("r2d2", "Counter-v0", steps=3000, overrides=QUICK | task | small | fast)
    assert low < s.load(run).decide(np.zeros((1, 1), np.float32)).plan.value.item() < high


@pytest.mark.parametrize(
    ("belief", "low", "high"), [("BeliefLSTM", 0.95, 1), ("Memoryless", 0.15, 0.35)]
)
@pytest.mark.system
def test_r2d2_recalls_a_cue_only_with_its_memory(workdir, belief, low, high):
    run = s.train("r2d2", "Cues-v0", steps=100_000, overrides={"agent.belief": belief})
    assert low <= s.evaluate(run).success_rate <= high


def test_act_takes_minigrids_own_observations_and_forgets_at_first(workdir):
    agent = s.load(s.train("r2d2", "MiniGrid-Empty-5x5-v0", overrides=QUICK))
    envs = gym.make_vec("MiniGrid-Empty-5x5-v0", 2)
    observation, _ = envs.reset(seed=0)
    _, fresh = agent.act(observation)
    _, carry = agent.act(observation["image"], [1, 1], [True, False], fresh)
    assert_close(carry.memory[0][0], fresh.memory[0][0])
    assert not torch.allclose(carry.memory[0][1], fresh.memory[0][1])
    with pytest.raises(UserError, match="carry has 2 rows, but observation 1"):
        agent.act(observation["image"][:1], carry=carry)
    with pytest.raises(UserError, match=r"first must be \[2\]"):
        agent.act(observation, first=True, carry=carry)


def test_a_hash_bonus_takes_similar_observations_for_the_same():
    bonus, first = s.HashBonus(reward=1), tensor([False])
    views = tensor([[[1.0, 2]], [[1.001, 2]], [[-2, 1]]])
    assert [bonus(view, first).item() for view in views] == [1, 0, 1]
