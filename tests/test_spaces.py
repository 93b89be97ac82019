"""Anybody's task, with no wrapper and no settings."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from toys import QUICK

import structrl
from structrl.config import files
from structrl.errors import UserError
from structrl.spaces import Spaces


def image(*shape):
    return Box(0, 255, shape, np.uint8)


SPACES = {
    "box": (Box(-np.inf, np.inf, (3,), np.float64), "vectors", (3,)),
    "scalar": (Box(0, 9, (), np.int64), "vectors", (1,)),
    "discrete": (Discrete(5, start=3), "vectors", (1,)),
    "multi-discrete": (MultiDiscrete([2, 3], start=[-1, 4]), "vectors", (2,)),
    "binary": (MultiBinary([2, 3]), "vectors", (2, 3)),
    "tuple": (Tuple([Discrete(3), MultiDiscrete([2, 2])]), "vectors", (3,)),
    "nested": (Dict(a=Tuple([Discrete(3), Box(0, 1, (2,))]), b=MultiBinary(2)), "vectors", (7,)),
    "grid": (MultiDiscrete(np.full((4, 5, 2), 3)), "grids", (4, 5, 2)),
    "tiny-image": (image(5, 5, 3), "vectors", (5, 5, 3)),
    "channels-last": (image(21, 37, 3), "pixels", (3, 21, 37)),
    "channels-first": (image(3, 21, 37), "pixels", (3, 21, 37)),
    "grey": (image(20, 17), "pixels", (1, 20, 17)),
    "frames": (image(4, 16, 18, 3), "pixels", (12, 16, 18)),
    "float-image": (Box(0, 1, (1, 16, 20)), "pixels", (1, 16, 20)),
    "image-and-more": (Dict(image=image(17, 17, 3), mission=Discrete(2)), "pixels", (5, 17, 17)),
    "unlike-images": (Tuple([image(16, 16), image(16, 17)]), "vectors", (528,)),
}


class Sampled(gym.Env):
    action_space = Discrete(3, start=5)

    def __init__(self, name):
        self.observation_space = SPACES[name][0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 1.0, bool(action == 5), False, {}


gym.register("Sampled-v0", Sampled, max_episode_steps=5, disable_env_checker=True)


def train_and_act(agent, name):
    run = structrl.train(agent, "Sampled-v0", overrides=QUICK | {"task.kwargs": {"name": name}})
    assert '"updates": 8' in (run / "metrics.jsonl").read_text()
    envs, loaded = gym.make_vec("Sampled-v0", 3, name=name), structrl.load(run)
    observation = envs.reset()[0]
    assert envs.action_space.contains(loaded.act(observation)[0])
    return loaded.spaces, observation


@pytest.mark.parametrize("agent", ["partial-reasoning", "min-op"])
@pytest.mark.parametrize("name", SPACES)
def test_any_usual_space_trains(workdir, agent, name):
    spaces, observation = train_and_act(agent, name)
    assert (spaces.kind, spaces.convert(spaces.pack(observation)).shape[1:]) == SPACES[name][1:]


@pytest.mark.parametrize("name", ["discrete", "grid", "channels-first"])
@pytest.mark.parametrize("agent", files.built_in("agents"))
def test_every_recipe_suits_every_kind_of_observation(workdir, agent, name):
    assert train_and_act(agent, name)[0].kind == SPACES[name][1]


def converted(space, observation):
    spaces = Spaces(space, Discrete(2))
    return spaces.convert(spaces.pack(observation))


def test_an_image_is_the_same_in_any_layout():
    pixels = np.random.default_rng(0).integers(256, size=(2, 3, 20, 30), dtype=np.uint8)
    for result in (
        converted(image(3, 20, 30), pixels),
        converted(image(20, 30, 3), pixels.transpose(0, 2, 3, 1)),
        converted(Box(0, 255, (3, 20, 30)), pixels.astype(np.float32)),
        converted(Tuple([image(20, 30), image(2, 20, 30)]), (pixels[:, 0], pixels[:, 1:])),
    ):
        torch.testing.assert_close(result, torch.tensor(pixels) / 255)


def test_symbols_and_numbers_keep_their_values():
    space = Dict(a=Discrete(3, start=7), b=Box(-9, 9, (1,)))
    observation = {"a": np.array([8]), "b": np.array([[1 - np.e]])}
    assert converted(space, observation)[0].tolist() == pytest.approx([0, 1, 0, 1 - np.e])
    both = Tuple([space, image(17, 17)]), (observation, np.full((1, 17, 17), 51, np.uint8))
    assert converted(*both)[0, :, 3, 4].tolist() == pytest.approx([0.2, 0, np.log(2), 0, -1])


def test_what_cannot_be_read_is_named():
    with pytest.raises(UserError, match="not Text"):
        Spaces(Dict(a=Text(3)), Discrete(2))
    with pytest.raises(UserError, match=r"observation\['a'\] must be a batch"):
        converted(Dict(a=Discrete(2)), {"b": np.zeros(1)})
    with pytest.raises(UserError, match="outside its space"):
        converted(MultiDiscrete([2, 5]), np.array([[2, 0]]))


SMALL = {"training.steps": 3000, "training.batch_size": 32, "training.envs": 8}


@pytest.mark.parametrize("agent", ["muzero", "model-free", "r2d2"])
def test_no_illegal_action_is_taken_and_the_best_legal_one_is_learned(workdir, agent):
    run = structrl.train(agent, "Masked-v0", overrides=SMALL)
    assert structrl.evaluate(run, episodes=20).mean_return > 2.5


@pytest.mark.parametrize("agent", ["muzero", "r2d2"])
def test_the_unit_of_reward_changes_nothing_but_the_values(workdir, agent):
    plans = []
    for unit in (2.0**-10, 2.0**12):
        run = structrl.train(agent, "Fork-v0", overrides=QUICK | {"task.kwargs": {"unit": unit}})
        plans.append(structrl.load(run).decide(np.zeros((1, 1), int)).plan)
    assert plans[1].value.item() == pytest.approx(plans[0].value.item() * 2**22, rel=1e-3)
    assert plans[0].value.item() != 0


def test_a_task_with_no_time_limit_is_given_one(workdir, monkeypatch):
    monkeypatch.setattr("structrl.envs.task.TIME_LIMIT", 7)
    run = structrl.train("r2d2", "Restless-v0", overrides=QUICK)
    assert structrl.evaluate(run, episodes=1).mean_return == 7


@pytest.mark.system
@pytest.mark.parametrize("agent", ["muzero", "r2d2"])
@pytest.mark.parametrize(("terminates", "reward"), [(False, 1), (True, 3)])
def test_the_default_agents_tell_a_time_limit_from_the_end(workdir, agent, terminates, reward):
    task = {"task.kwargs.terminates": terminates}
    run = structrl.train(agent, "Fork-v0", steps=20_000, overrides=task)
    assert structrl.evaluate(run, episodes=3).mean_return == reward
