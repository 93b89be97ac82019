"""No setting is accepted and then ignored."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from toys import QUICK, VECTORS

import structrl
from structrl.config import files
from structrl.devices import has_bfloat16

BASE = QUICK | {
    "training.steps": 48,
    "training.steps_per_update": 4,
    "training.epsilon_start": 0.5,
    "agent.simulator.width": 8,
    "learner.bootstrap": "target",
    "learner.ramp_updates": 0,
    "learner.learning_rate": 0.05,
}
REWARDED = {"training.steps": 240, "agent.search.c1": 1, "agent.search.simulations": 12}
RECONSTRUCTION = "agent.objectives.reconstruction"
CHANGES = {
    "agent.encoder": {"dim": 8, "patch": 16},
    "agent.slots": {
        "slots": 3,
        "iterations": 2,
        "hidden": 8,
        "sampled": True,
        "sharpness": 1,
        "anonymous": False,
    },
    "agent.filter": {"queries": 3},
    "agent.simulator": {
        "width": 4,
        "layout": "grid",
        "bins": 5,
        "dropout": 0.5,
        "endings": False,
        "ending_weight": 9,
    },
    "agent.search": {
        "simulations": 3,
        "noise_fraction": 0.1,
        "noise_alpha": 0.1,
        "temperature": 9,
        "c1": 0.01,
        "c2": 0.01,
        "normalize": "tree",
        "min_q_range": 1e-8,
        "max_depth": 1,
    },
    RECONSTRUCTION: {"weight": 1, "fraction": 1},
    f"{RECONSTRUCTION}.decoder": {"patch": 16, "width": 4},
    "learner": {
        "unroll": 1,
        "n_step": 1,
        "bootstrap": "search",
        "target_every": 1,
        "weight": 0.1,
        "ramp_updates": 5,
        "learning_rate": 0.01,
        "beta2": 0.5,
        "weight_decay": 0,
        "decoupled_decay": False,
        "max_gradient_norm": 0.01,
    },
    "replay": {"capacity": 32, "alpha": 0, "beta": 1},
    "task": {"levels": 2, "kwargs": {"collect": True}},
    "training": {
        "steps": 40,
        "seed": 1,
        "discount": 0.5,
        "envs": 3,
        "batch_size": 3,
        "steps_per_update": 6,
        "learning_starts": 30,
        "warmup_steps": 40,
        "decay_steps": 10,
        "decay_to": 1,
        "epsilon_start": 0,
        "epsilon_end": 1,
        "epsilon_steps": 1000,
    },
}
BELIEF = QUICK | {
    "training.steps": 120,
    "training.learning_starts": 80,
    "training.bonus_steps": 999,
    "agent.encoder.dim": 8,
    "agent.belief.dim": 8,
    "agent.values.width": 8,
    "learner.learning_rate": 0.05,
    "bonus": {"class_path": "HashBonus", "init_args": {"bits": 2}},
}
PREDICTOR = "agent.objectives.observation.predictor"
BELIEF_CHANGES = {
    "agent.encoder": {"dim": 4, "layers": 2, "activation": "elu", "norm": False, "one_hot": False},
    "agent.belief": {"dim": 4, "norm": True},
    "agent.values": {"width": 4, "layers": 0},
    "agent.objectives.observation": {"weight": 1},
    PREDICTOR: {"neighbors": 1, "width": 4, "causal": False, "layer": "SAGEConv"},
    "agent.objectives.reward": {"width": 4, "weight": 0.1},
    "learner": {
        "length": 4,
        "burn_in": 0,
        "n_step": 1,
        "target_rate": 1,
        "action_gap": 0,
        "second_phase": [],
        "detach_values": True,
        "weight": 0.1,
        "ramp_updates": 5,
        "learning_rate": 0.01,
        "beta2": 0.5,
        "weight_decay": 0.5,
        "max_gradient_norm": 1e-4,
    },
    "replay": {"capacity": 80, "alpha": 0, "beta": 1},
    "bonus": {"reward": 1, "fade": 2, "bits": 16},
}
ALL_CHANGES = {("plans", place): changes for place, changes in CHANGES.items()} | {
    ("remembers", place): changes for place, changes in BELIEF_CHANGES.items()
}
# These leave the weights alone on this task, and are tested where they act.
ELSEWHERE = {"bfloat16", "clip_rewards", "id", "device", "threads", "log_every", "checkpoint_every"}
ELSEWHERE |= {"scale_rewards", "tensorboard", "predictor", "standardize"}
ELSEWHERE |= {"eval_every", "eval_episodes", "decoder", "changes", "cuda_graph", "bonus_steps"}


def train(kind, place, **change):
    names, base = ("partial-reasoning", "dynobs-pass"), BASE
    if kind == "remembers":
        names, base = ("graph-ais", "doorkey"), BELIEF
    # How a search weighs values shows only once there have been rewards.
    if place == "agent.search":
        names, base = ("muzero", "Corridor-v0"), BASE | VECTORS | REWARDED
    with TemporaryDirectory() as directory:
        run = structrl.train(*names, out=directory, overrides=base | change, progress=False)
        return (run / "agent.safetensors").read_bytes(), files.read(Path(run, "recipe.yaml"))


baseline = cache(train)


@pytest.mark.parametrize(
    ("kind", "place", "name"), [(*key, name) for key in ALL_CHANGES for name in ALL_CHANGES[key]]
)
def test_a_setting_changes_what_is_learned(kind, place, name):
    change = {f"{place}.{name}": ALL_CHANGES[kind, place][name]}
    assert train(kind, place, **change)[0] != baseline(kind, place)[0]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("agent.encoder.standardize", False),
        ("task.scale_rewards", False),
        ("training.bonus_steps", 1),
    ],
)
def test_so_does_one_that_needs_another_task(workdir, key, value):
    base = QUICK | {"bonus": "HashBonus", "training.steps": 120, "training.bonus_steps": 999}
    runs = (structrl.train("r2d2", "CartPole-v1", overrides=x) for x in (base, base | {key: value}))
    assert len({(run / "agent.safetensors").read_bytes() for run in runs}) == 2


@pytest.mark.parametrize("kind", ["plans", "remembers"])
def test_bfloat16_is_used_where_the_processor_has_it(kind):
    weights = {train(kind, "learner", **{"learner.bfloat16": on})[0] for on in (False, True)}
    assert len(weights) == 1 + has_bfloat16(torch.device("cpu"))


def test_the_same_settings_learn_the_same_weights():
    assert train("plans", "training") == baseline("plans", "training")


@pytest.mark.parametrize(("kind", "place"), ALL_CHANGES)
def test_no_setting_is_left_untested(kind, place):
    section = baseline(kind, place)[1]
    for name in place.split("."):
        section = section[name].get("init_args", section[name])
    assert set(section) - ELSEWHERE == set(ALL_CHANGES[kind, place])
