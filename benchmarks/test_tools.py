"""What a user waits for besides training: a report, a property check and a checkpoint."""

import json
import shutil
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


@pytest.mark.parametrize("block", CHECKS)
def test_check(benchmark, block):
    benchmark.group = "a property check"
    assert benchmark.pedantic(check_class, (block, CHECKS[block], {}))


def test_report_on_150_runs(benchmark, tmp_path):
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
    benchmark.group = "a report"
    assert "150 runs" in benchmark.pedantic(structrl.report, (tmp_path / "runs",)).read_text()


def test_checkpoint_of_a_full_replay(benchmark, tmp_path, monkeypatch):
    """The worst of the default runs: 50,000 new frames."""
    save, benchmark.group = Running._save, "a checkpoint"
    monkeypatch.setattr(Running, "_save", lambda *given: benchmark.pedantic(save, given))
    settings = {"training.steps_per_update": 5000}
    run = structrl.train("muzero", "dynobs-pass", out=tmp_path, steps=50_000, overrides=settings)
    assert (run / "agent.safetensors").exists()
