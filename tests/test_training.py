import gymnasium as gym
import numpy as np
import pytest
import torch
from toys import QUICK, VECTORS, Counter

import structrl
from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.protocols import Batch, Trace
from structrl.training import Settings, Trainer, play
from structrl.training.segmentation import foreground_ari

SMALL = VECTORS | {
    "agent.simulator.width": 32,
    "training.envs": 16,
    "training.batch_size": 32,
    "training.steps_per_update": 8,
    "training.discount": 0.9,
    "learner.learning_rate": 5e-3,
    "learner.target_every": 10,
    "replay.capacity": 500,
}
both_models = pytest.mark.parametrize("agent", ["muzero", "model-free"])


def test_the_last_observation_is_stored_and_the_reset_is_neither_stored_nor_counted():
    recipe = compose(
        "muzero", "Counter-v0", overrides=QUICK | VECTORS | {"learner.bootstrap": "target"}
    )
    experiment = build_experiment(recipe)
    learner, replay, _ = build_learning(recipe, experiment)
    trainer = Trainer(learner, replay, experiment.task.make(4, "train", 0), experiment.settings)
    for _ in range(30):
        trainer.advance()
    assert trainer.step == 4 * 20
    batch = replay.sample(100).batch
    counts = batch.observation[..., 0]
    before, after = counts[:, :-1][batch.mask].tolist(), counts[:, 1:][batch.mask].tolist()
    assert set(zip(before, after, strict=True)) == {(0, 1), (1, 2)}
    assert not batch.terminated.any()
    assert trainer.metrics()["return"] == 2


@both_models
@pytest.mark.parametrize(("terminates", "low", "high"), [(False, 9, 11), (True, 2, 4.1)])
def test_a_time_limit_is_not_taken_for_the_end(workdir, agent, terminates, low, high):
    task = {"task.kwargs": {"length": 5, "terminates": terminates, "blind": True}}
    run = structrl.train(agent, "Counter-v0", steps=6000, overrides=SMALL | task)
    assert low < structrl.load(run).decide(np.zeros((1, 1), np.float32)).plan.value.item() < high


@both_models
def test_an_agent_learns_a_delayed_reward(workdir, agent):
    run = structrl.train(agent, "Corridor-v0", steps=2000, overrides=SMALL)
    assert structrl.evaluate(run, episodes=5) == (5, 1.0, 1.0, None)


def test_evaluation_does_not_favour_short_episodes():
    envs = gym.vector.SyncVectorEnv([lambda: Counter(1), lambda: Counter(9)])
    assert play(lambda _: np.zeros(2, int), envs, episodes=4) == (4, 5.0, None, None)


def test_schedules_scale_with_the_run():
    for steps in (10_000, 100_000):
        settings = Settings(steps, epsilon_start=1.0, epsilon_end=0.1, decay_to=0.2)
        factors = [settings.learning_rate_factor(steps * n // 100) for n in (1, 2, 50, 100, 200)]
        assert factors == pytest.approx([0, 0.5, 0.6, 0.2, 0.2], abs=1e-3)
        assert settings.epsilon(steps // 20) == pytest.approx(0.1 + 0.9 / np.e)


@pytest.mark.parametrize(
    ("guess", "score"),
    [
        ([9, 9, 5, 5, 3, 3, 1, 1], 1.0),
        ([3, 5, 5, 5, 3, 3, 1, 1], 1.0),
        ([0, 0, 0, 0, 0, 0, 0, 0], 0.0),
        # Of 15 pairs, 3 are together in truth, 7 in the guess and 3 in both: (3 − 1.4) / (5 − 1.4).
        ([0, 0, 1, 1, 1, 1, 2, 2], 4 / 9),
    ],
)
def test_ari_counts_only_the_foreground(guess, score):
    truth = np.array([0, 0, 1, 1, 2, 2, 3, 3])
    assert foreground_ari(truth, np.array(guess)) == pytest.approx(score)


@pytest.mark.system
def test_slots_bind_to_the_objects_of_frames_that_they_never_saw():
    recipe = compose("partial-reasoning", "dynobs-pass")
    experiment = build_experiment(recipe)
    agent, envs = experiment.agent, experiment.task.make(16, "train", 0)
    optimizer = build_learning(recipe, experiment)[0].optimizer
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(2000):
        frames = torch.from_numpy(envs.step(envs.action_space.sample())[0])[:, None]
        slots = agent.perception(frames[:, 0]).slots[:, None]
        trace = Trace(agent.perception.prepare(frames), slots, latent=None)
        batch = Batch(frames, None, None, None, mask=torch.ones(16, 1, dtype=torch.bool))
        optimizer.zero_grad()
        agent.objectives["reconstruction"](trace, batch).backward()
        optimizer.step()
    result = structrl.training.evaluate(agent, experiment.task.make(16, "test", 0), episodes=16)
    assert result.slot_ari > 0.8
