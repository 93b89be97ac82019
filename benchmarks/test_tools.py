"""What a user waits for besides training: a command, a report, a check and a checkpoint."""

import json
import shutil
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import structrl
from structrl.checking import check_class
from structrl.config import files
from structrl.runs.directory import RunDirectory
from structrl.runs.running import Running

CHECKS = {
    "ConvEncoder": "encoder",
    "SlotAttention": "slots",
    "SpatialBroadcastDecoder": "decoder",
    "PISoftAttention": "filter",
    "BeliefLSTM": "belief",
    "KNNGraphPredictor": "predictor",
    "MuZeroSimulator": "simulator",
    "MCTS": "search",
}


def once(timed, row, work):
    return timed("tools", row, "ms", work, rounds=1)


@pytest.mark.parametrize("block", CHECKS)
def test_check(timed, block):
    assert once(timed, f"`structrl check {block}`", lambda: check_class(block, CHECKS[block], {}))


@pytest.mark.parametrize("words", ["--help", "list", "train muzero CartPole-v1 --steps 1"])
def test_command(timed, tmp_path, words):
    command = [sys.executable, "-m", "structrl", *words.split()]
    run = partial(subprocess.run, command, cwd=tmp_path, check=True, capture_output=True)
    assert timed("tools", f"`structrl {words}`", "ms", run, rounds=2).stdout


def test_report_on_150_runs(timed, tmp_path):
    """Ten agents on three tasks. The curves and scores are random, and the weights are copies."""
    first = structrl.train("partial-reasoning", "dynobs-pass", out=tmp_path / "first", steps=1)
    rng, recipe = np.random.default_rng(0), files.read(first / "recipe.yaml")
    for agent, task, seed in product("abcdefghij", "xyz", range(5)):
        run = RunDirectory(shutil.copytree(first, Path(tmp_path, "runs", agent, task, str(seed))))
        recipe["training"]["seed"] = seed
        run.write_recipe(recipe | {"names": {"agent": agent, "task": task}})
        lines = ({"step": 10_000 * n, "return": rng.random()} for n in range(1, 101))
        run.metrics.write_text("".join(json.dumps(line) + "\n" for line in lines))
        scores = {split: {"mean_return": rng.random()} for split in ("train", "test")}
        run.scores.write_text(json.dumps(scores | {"weights": run.describe_weights()}))
    page = once(timed, "a report on 150 runs", partial(structrl.report, tmp_path / "runs"))
    assert "150 runs" in page.read_text()


def test_checkpoint_of_a_full_replay(timed, tmp_path, monkeypatch):
    """The worst of the default runs: 50,000 new frames."""
    save, row = Running._save, "a checkpoint of 50,000 new frames"
    monkeypatch.setattr(Running, "_save", lambda *given: once(timed, row, partial(save, *given)))
    settings = {"training.steps_per_update": 5000}
    run = structrl.train("muzero", "dynobs-pass", out=tmp_path, steps=50_000, overrides=settings)
    assert (run / "agent.safetensors").exists()
