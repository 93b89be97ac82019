"""Runs, through the command line and from Python."""

import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from toys import QUICK, VECTORS

import structrl
from structrl.cli import main
from structrl.errors import UserError

FLAGS = [word for key, value in QUICK.items() for word in (f"--{key}", str(value))]
MY_FILTER = """
from torch import nn
from structrl.protocols import Filtered

class Mean(nn.Module):
    def __init__(self, dim: int, gain: float = 1.0):
        super().__init__()
        self.value = nn.Linear(dim, dim)

    def forward(self, slots):
        weights = slots.new_ones(len(slots), 1, slots.shape[1]) / slots.shape[1]
        return Filtered(weights @ self.value(slots), weights)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return structrl.train("partial-reasoning", "dynobs-pass", out=out, overrides=QUICK)


def metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def test_train_then_eval(workdir, capsys):
    every = ["--training.log_every=20", "--training.eval_every=60", "--training.eval_episodes=2"]
    assert main(["train", "muzero", "--seed", "3", "dynobs-pass", *FLAGS, *every]) == 0
    out, err = capsys.readouterr()
    run = Path(out.strip())
    assert run == Path("runs/muzero-dynobs-pass-seed3")
    assert all(part in err for part in ("steps/s", "return", "left"))
    assert {path.name for path in run.iterdir()} == {
        "recipe.yaml",
        "metrics.jsonl",
        "agent.safetensors",
        "checkpoint",
        ".lock",
    }
    lines = metrics(run)
    assert [line["step"] // 20 for line in lines] == [1, 2, 3, 3]
    assert [line.get("test_episodes") for line in lines] == [None, None, 2, 2]
    assert lines[-1]["updates"] == 8
    assert 0 < lines[0]["seconds"] < lines[-1]["seconds"]

    assert main(["eval", str(run), "--episodes", "3", "--split", "train", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["episodes"] == 3
    assert result["mean_return"] == result["success_rate"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train partial-resoning dynobs-pass", "Did you mean 'partial-reasoning'?"),
        ("train muzero dynobs-pas", "Did you mean 'dynobs-pass'?"),
        ("train muzero Cartpole-v1", "Did you mean 'CartPole-v1'?"),
        ("train muzero dynobs-pass papre", "Did you mean 'paper'?"),
        ("train muzero dynobs-pass --training.stpes 5", "Did you mean 'steps'?"),
        ("train muzero dynobs-pass --trainig.steps 5", "Did you mean 'training'?"),
        ("train muzero dynobs-pass --agent.search.simulatons 5", "Did you mean 'simulations'?"),
        ("train muzero dynobs-pass --stpes 5", "Did you mean '--steps'?"),
        ("train muzero dynobs-pass --steps", "--steps needs a value"),
        ("train muzero dynobs-pass --steps 0", "steps must be"),
        ("train muzero dynobs-pass --seed -1", "seed must be"),
        ("train missing.yaml dynobs-pass", "there is no recipe file missing.yaml"),
        ("train muzero CartPole-v1 --agent.encoder PatchEncoder", "MLPEncoder takes any shape"),
        ("train muzero dynobs-pass --seed 99999999999999999999", "seed must be below"),
        ("eval nowhere", "nowhere is not a run"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(workdir, capsys, words, message):
    assert main(words.split()) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert not out
    assert not list(workdir.iterdir())


def test_a_run_is_never_overwritten(workdir):
    first, second = (
        structrl.train("muzero", "dynobs-pass", steps=1, overrides=QUICK) for _ in "12"
    )
    assert second.name == f"{first.name}-2"
    before = {path: path.read_bytes() for path in first.rglob("*.*")}
    assert first / "agent.safetensors" in before
    with pytest.raises(UserError, match="in use"):
        structrl.train("muzero", "dynobs-pass", out=first, seed=1, overrides=QUICK)
    assert {path: path.read_bytes() for path in first.rglob("*.*")} == before


def test_the_resolved_recipe_repeats_the_run_whatever_is_logged(workdir, run):
    logging = {"training.eval_every": 30, "training.eval_episodes": 1, "training.log_every": 7}
    again = structrl.train(run / "recipe.yaml", run / "recipe.yaml", overrides=logging)
    assert (again / "agent.safetensors").read_bytes() == (run / "agent.safetensors").read_bytes()


def test_training_leaves_torchs_generator_and_threads_as_they_were(workdir, monkeypatch):
    seen, save = [], structrl.runs.directory.RunDirectory.save_weights

    def spy(*arguments):
        seen.append(torch.get_num_threads())
        save(*arguments)

    monkeypatch.setattr("structrl.runs.directory.RunDirectory.save_weights", spy)
    state, settings = (
        torch.get_rng_state(),
        {"training.threads": 2, "training.checkpoint_every": 25},
    )
    structrl.train("muzero", "dynobs-pass", overrides=QUICK | settings)
    assert seen == [2, 2, 2]
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == 1


def test_a_loaded_agent_acts_greedily_on_a_batch(run):
    agent, envs = structrl.load(run), gym.make_vec("structrl/DynObs-Pass-v0", 5)
    observation, _ = envs.reset(seed=0)
    action, carry = agent.act(observation)
    assert envs.action_space.contains(action)
    again, _ = agent.act(observation[::-1], reward=np.zeros(5), first=np.ones(5, bool), carry=carry)
    assert again[::-1].tolist() == action.tolist()
    assert agent.act(observation[:1])[0].tolist() == action[:1].tolist()
    with pytest.raises(UserError, match=r"must be a batch \[B, 64, 64, 3\]"):
        agent.act(observation[0])
    with pytest.raises(UserError, match="uint8"):
        agent.act(observation / 255)


def test_evaluation_follows_its_seed(run):
    first, again, other = (structrl.evaluate(run, episodes=4, seed=seed) for seed in (0, 0, 1))
    assert first == again != other


def test_a_task_with_no_notion_of_success_reports_none(workdir):
    run = structrl.train("muzero", "CartPole-v1", overrides=QUICK | VECTORS)
    assert structrl.evaluate(run, episodes=2).success_rate is None


def test_a_run_imports_a_users_module_only_when_allowed(workdir, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_filters.py").write_text(MY_FILTER)
    Path("mine.yaml").write_text("extends: partial-reasoning\nagent: {filter: my_filters.Mean}")
    run = structrl.train("mine.yaml", "dynobs-pass", overrides=QUICK)
    del sys.modules["my_filters"]
    with pytest.raises(UserError, match="--allow my_filters"):
        structrl.load(run, allow=["my"])
    assert "my_filters" not in sys.modules
    assert main(["eval", str(run), "--episodes", "1", "--allow", "my_filters"]) == 0
    monkeypatch.setenv("STRUCTRL_ALLOW", "other,my_filters")
    assert type(structrl.load(run).perception.filter).__name__ == "Mean"


@pytest.mark.parametrize(
    ("ours", "foreign"),
    [("structrl/DynObs-Pass-v0", "this:Env-v0"), ("PatchDecoder", "this.Decoder")],
)
def test_no_other_name_in_a_run_imports_a_module_either(workdir, run, ours, foreign):
    recipe = shutil.copytree(run, workdir / "copy") / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace(ours, foreign))
    with pytest.raises(UserError, match="--allow this"):
        structrl.load(recipe.parent)
    assert "this" not in sys.modules


def test_damaged_weights_are_named(workdir, run):
    weights = shutil.copytree(run, workdir / "copy") / "agent.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"agent\.safetensors"):
        structrl.load(weights.parent)


def test_an_objective_gets_its_frames_and_displaces_no_loss_of_the_same_name(workdir):
    run = structrl.train(
        "muzero", "dynobs-pass", overrides=QUICK | {"agent.objectives.reward": "toys.Ahead"}
    )
    (line,) = metrics(run)
    terms = [line[f"{name}_loss"] for name in ("policy", "value", "reward", "ending")]
    assert line["loss"] == pytest.approx(sum(terms) + line["reward_objective"])


def test_numpy_numbers_are_numbers_and_the_weights_are_as_readable_as_the_rest(workdir):
    settings = QUICK | {"learner.learning_rate": np.float64(0.01)}
    run = structrl.train(
        "muzero", "dynobs-pass", seed=np.int64(1), device=torch.device("cpu"), overrides=settings
    )
    assert "learning_rate: 0.01" in (run / "recipe.yaml").read_text()
    assert len({path.stat().st_mode for path in run.rglob("[!.]*.*")}) == 1
