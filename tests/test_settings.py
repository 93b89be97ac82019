"""No setting is accepted and then ignored."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from toys import QUICK, VECTORS

import structrl
from structrl.config import files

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
    "agent.slots": {"slots": 3, "iterations": 2, "hidden": 8, "sampled": True, "sharpness": 1},
    "agent.filter": {"queries": 3},
    "agent.simulator": {"width": 4, "layout": "grid", "bins": 5, "dropout": 0.5, "endings": False},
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
# These leave the weights alone on this task, and are tested where they act.
ELSEWHERE = {
    "scale_rewards",
    "clip_rewards",
    "id",
    "device",
    "threads",
    "log_every",
    "checkpoint_every",
}
ELSEWHERE |= {"scale_rewards", "tensorboard"}
ELSEWHERE |= {"eval_every", "eval_episodes", "decoder", "changes", "cuda_graph", "bonus_steps"}


def train(place, **change):
    names, base = ("partial-reasoning", "dynobs-pass"), BASE
    # How a search weighs values shows only once there have been rewards.
    if place == "agent.search":
        names, base = ("muzero", "Corridor-v0"), BASE | VECTORS | REWARDED
    with TemporaryDirectory() as directory:
        run = structrl.train(*names, out=directory, overrides=base | change, progress=False)
        return (run / "agent.safetensors").read_bytes(), files.read(Path(run, "recipe.yaml"))


baseline = cache(train)


@pytest.mark.parametrize(
    ("place", "name"), [(place, name) for place in CHANGES for name in CHANGES[place]]
)
def test_a_setting_changes_what_is_learned(place, name):
    assert train(place, **{f"{place}.{name}": CHANGES[place][name]})[0] != baseline(place)[0]


def test_the_same_settings_learn_the_same_weights():
    assert train("training") == baseline("training")


@pytest.mark.parametrize("place", CHANGES)
def test_no_setting_is_left_untested(place):
    section = baseline(place)[1]
    for name in place.split("."):
        section = section[name].get("init_args", section[name])
    assert set(section) - ELSEWHERE == set(CHANGES[place])
