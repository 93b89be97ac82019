"""The MiniGrid tasks, their changes, and the recipes that play them."""

import json
from collections import deque

import gymnasium as gym
import numpy as np
import pytest
import torch
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC
from toys import BELIEF_AGENTS, MINIGRID_TASKS, QUICK, VECTORS

import structrl
from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.envs.minigrid import DistractedDoorKey, View
from structrl.errors import UserError

STEPS = [tuple(step.tolist()) for step in DIR_TO_VEC]


def lines(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def go_and(env, kind, action):
    """Walk up to the thing of that `kind` that is not grey, face it, and take `action`."""
    start = tuple(map(int, env.agent_pos))
    routes, frontier = {start: []}, deque([start])
    while True:
        x, y = frontier.popleft()
        for direction, (dx, dy) in enumerate(STEPS):
            cell, route = (x + dx, y + dy), [*routes[x, y], direction]
            thing = env.grid.get(*cell)
            if thing and thing.type == kind and thing.color != "grey":
                for number, heading in enumerate(route, 1):
                    env.agent_dir = heading
                    outcome = env.step(action if number == len(route) else Actions.forward)
                return outcome
            if cell not in routes and (not thing or thing.can_overlap()):
                routes[cell] = route
                frontier.append(cell)


@pytest.mark.parametrize(("size", "distractors"), [(8, 4), (10, 4), (12, 4), (7, 2)])
def test_a_solver_finishes_every_level_with_distractors(size, distractors):
    env = gym.make("structrl/DoorKey-v0", size=size, distractors=distractors).unwrapped
    env.gen_obs = dict
    for seed in range(1000):
        env.reset(seed=seed)
        keys = [thing.color for thing in env.grid.grid if thing and thing.type == "key"]
        assert sorted(keys) == ["grey"] * distractors + ["yellow"]
        go_and(env, "key", Actions.pickup)
        go_and(env, "door", Actions.toggle)
        assert go_and(env, "goal", Actions.forward)[1] > 0


def test_without_distractors_it_is_minigrids_doorkey():
    ours, theirs = (
        gym.make(x).unwrapped for x in ("structrl/DoorKey-v0", "MiniGrid-DoorKey-8x8-v0")
    )
    for seed in range(20):
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        assert (ours.hash(), ours.max_steps) == (theirs.hash(), theirs.max_steps)


@pytest.mark.parametrize("task", [*MINIGRID_TASKS, "MiniGrid-Dynamic-Obstacles-5x5-v0"])
def test_each_task_trains_with_no_wrapper(workdir, task):
    assert lines(structrl.train("r2d2", task, steps=200, overrides=QUICK))[-1]["value_loss"] > 0


@pytest.mark.parametrize("layers", [(), ("paper",)], ids=["compact", "paper"])
@pytest.mark.parametrize("agent", BELIEF_AGENTS)
def test_each_belief_recipe_trains_loads_and_repeats(workdir, agent, layers):
    names = agent, "MiniGrid-Empty-5x5-v0", *layers
    run = structrl.train(*names, steps=120, overrides=QUICK)
    again = structrl.train(run / "recipe.yaml", run / "recipe.yaml")
    fresh = build_experiment(compose(*names[:2], layers)).agent
    weights = [list(x.parameters()) for x in (fresh, structrl.load(run), structrl.load(again))]
    assert not any(map(torch.equal, *weights[:2]))
    assert all(map(torch.equal, *weights[1:]))
    assert structrl.evaluate(run, episodes=2).success_rate is not None
    if agent.startswith("graph"):
        assert (lines(run)[-1]["observation_future_share"] > 0) == bool(layers)


@pytest.mark.parametrize("agent", BELIEF_AGENTS)
def test_the_paper_layer_gives_the_published_settings(agent):
    recipe = compose(agent, "key-corridor", ["paper"])
    experiment = build_experiment(recipe)
    _, replay, bonus = build_learning(recipe, experiment)
    published = {"length": 10, "burn_in": 5, "n_step": 5, "target_rate": 0.005, "action_gap": 0}
    published |= {"learning_rate": 1e-3, "weight_decay": 0, "detach_values": agent == "min-ais"}
    assert experiment.resolved["learner"]["init_args"].items() >= published.items()
    published = {"steps": 3e6, "discount": 0.99, "batch_size": 256, "steps_per_update": 10}
    assert experiment.resolved["training"].items() >= published.items()
    assert experiment.settings.epsilon(400_000) == pytest.approx(0.05 + 0.95 / torch.e)
    assert (replay.alpha, bonus) == (0, None)
    assert experiment.agent.perception.encoder.network[0].in_features == 147


@pytest.mark.parametrize(
    ("task", "stages"),
    [
        ("distractors", {8: (8, 4)}),
        ("growing", {10: (10, 0), 20: (12, 0)}),
        ("both", {10: (10, 1), 20: (12, 2)}),
        (
            "interleaved",
            {6: (8, 1), 10: (10, 1), 12: (10, 2), 18: (10, 3), 20: (12, 3), 24: (12, 4)},
        ),
    ],
)
def test_under_paper_the_changes_are_the_papers(task, stages):
    task, before = build_experiment(compose("r2d2", f"doorkey-{task}", ["paper"])).task, (8, 0)
    assert len(task.changes) == len(stages)
    for tenths, after in stages.items():
        for step, expected in (tenths * 100_000 - 1, before), (tenths * 100_000, after):
            env = task.at(step).make(1, "test", 0).envs[0].unwrapped
            assert (env.width, env.distractors) == expected
        before = after


def test_a_change_happens_at_its_step_in_training_and_evaluation_and_is_logged(workdir):
    changes = [{"at": 0.5, "length": 3}, {"at": 1000, "length": 9}]
    every = {"training.log_every": 24, "training.eval_every": 24, "training.eval_episodes": 2}
    overrides = QUICK | every | {"task.changes": changes}
    run = structrl.train("r2d2", "Counter-v0", steps=96, overrides=overrides)
    keys = "step", "return", "test_mean_return", "changes"
    assert [tuple(map(line.get, keys)) for line in lines(run)] == [
        (24, 2, 2, None),
        (48, 2, 3, [{"at": 48, "length": 3}]),
        (72, 3, 3, None),
        (96, 3, 3, None),
    ]
    assert structrl.evaluate(run, episodes=2).mean_return == 3
    longer = compose(*[run / "recipe.yaml"] * 2, overrides={"training.steps": 500})
    assert [change["at"] for change in build_experiment(longer).task.changes] == [48, 1000]


def test_no_window_spans_a_change():
    recipe = compose("r2d2", "Counter-v0", overrides=QUICK | {"task.kwargs": {"length": 99}})
    experiment = build_experiment(recipe)
    learner, replay, _ = build_learning(recipe, experiment)
    envs = [experiment.task.make(4, "train", 0) for _ in range(2)]
    trainer = structrl.training.Trainer(learner, replay, envs[0], experiment.settings)
    for step in range(30):
        trainer.switch(envs[1]) if step == 7 else trainer.advance()
    batch = replay.sample(100).batch
    assert (batch.observation[..., 0].diff()[batch.mask] == 1).all()
    assert not batch.terminated.any()
    assert (trainer.step, len(batch.episode.unique())) == (4 * 29, 8)


@pytest.mark.parametrize(
    ("agent", "overrides", "message"),
    [
        ("r2d2", {"task.changes": [{"size": 10}]}, "changes each need 'at'"),
        ("r2d2", {"task.changes": [{"at": 0.5, "sise": 10}]}, "sise"),
        ("r2d2", {"task.changes": [{"at": 9, "agent_view_size": 5}]}, "keep the observations"),
        ("r2d2", {"task.kwargs": {"distractors": 7}}, "holds 6 distractors"),
        ("r2d2", {"task.changes": [{"at": 1.0, "size": 10}]}, "a share below 1"),
        ("r2d2", {"task.changes": [{"at": 9, "distractors": 1.5}]}, "a whole number"),
        ("r2d2", {"task.kwargs": {"agent_view_size": 4}}, "refuses its kwargs"),
        (
            "r2d2",
            {"task": None, "task.id": "MiniGrid-DoorKey-8x8-v0", "task.kwargs.size": 3},
            "reset",
        ),
        ("r2d2", {"learner": "MuZeroLearner"}, "Try R2D2Learner"),
        ("r2d2", {"agent.search": "MCTS"}, "not both"),
        ("muzero", VECTORS | {"learner": "R2D2Learner"}, "Try MuZeroLearner"),
        ("min-ais", {"learner.second_phase": ["rewards"]}, "Did you mean 'reward'"),
        ("graph-op", {"agent.objectives.observation.predictor.layer": "os.system"}, "geometric's"),
        (
            "graph-op",
            {"agent.objectives.observation.predictor.layer": {"a": 1}},
            "layer must be str",
        ),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(workdir, agent, overrides, message):
    with pytest.raises(UserError, match=message):
        structrl.train(agent, "doorkey-growing", overrides=overrides)
    assert not list(workdir.iterdir())


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("MiniGrid-DoorKey-5x5-v0", {}),
        ("MiniGrid-KeyCorridorS3R2-v0", {"agent_view_size": 5}),
        ("MiniGrid-ObstructedMaze-1Dlhb-v0", {"agent_view_size": 9}),
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", {}),
        ("MiniGrid-LavaCrossingS9N2-v0", {}),
        ("BabyAI-PutNextS4N1-v0", {}),
    ],
)
def test_our_view_is_minigrids_own(name, kwargs):
    ours, theirs = View(gym.make(name, **kwargs)), gym.make(name, **kwargs)
    assert "gen_obs" in vars(ours.unwrapped)
    ended = True
    for step, action in enumerate(np.random.default_rng(0).integers(6, size=1500)):
        seen, expected = (
            env.reset(seed=step) if ended else env.step(action) for env in (ours, theirs)
        )
        np.testing.assert_array_equal(seen[0], expected[0]["image"], strict=True)
        ended = any(expected[2:4])


def test_a_minigrid_with_its_own_way_of_seeing_keeps_it():
    class Blind(DistractedDoorKey):
        def gen_obs_grid(self, agent_view_size=None):
            grid, seen = super().gen_obs_grid(agent_view_size)
            return grid, seen & False

    assert not View(Blind()).reset(seed=0)[0].any()
