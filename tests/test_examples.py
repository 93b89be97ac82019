import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from toys import QUICK

import structrl
from structrl.cli import main

ROOT = Path(__file__).parents[1]


def example(name, **options):
    return runpy.run_path(ROOT / f"examples/{name}.py", **options)


def test_the_tic_tac_toe_search_never_loses_to_a_random_player(workdir):
    results = example("tic_tac_toe", run_name="__main__")["results"]
    assert results.min() == 0
    assert results.mean() > 0.8
    assert (workdir / "tree.svg").is_file()


def test_a_fifteen_line_filter_is_checked_and_trains_from_a_three_line_recipe(workdir):
    for name, lines in ("my_filter.py", 15), ("my_filter.yaml", 3):
        assert (
            len(Path(shutil.copy(ROOT / "examples" / name, name)).read_text().splitlines()) == lines
        )
    assert main(["check", "my_filter.Spotlight", "--as", "filter"]) == 0
    run = structrl.train("my_filter.yaml", "dynobs-pass", overrides=QUICK)
    assert json.loads((run / "metrics.jsonl").read_text())["updates"] > 0
    assert type(structrl.load(run, allow=["my_filter"]).perception.filter).__name__ == "Spotlight"


def test_mypy_accepts_that_filter_and_rejects_a_wrong_signature(workdir):
    source = (ROOT / "examples/my_filter.py").read_text()
    source += "\nfrom structrl.protocols import Filter\nblock: Filter = Spotlight(8)\n"
    (workdir / "right.py").write_text(source)
    (workdir / "wrong.py").write_text(
        source.replace("slots: Tensor", "slots: Tensor, mask: Tensor")
    )
    command = [sys.executable, "-m", "mypy", workdir / "right.py", workdir / "wrong.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    (error,) = [line for line in output.splitlines() if "error:" in line]
    assert "wrong.py" in error
    assert 'variable has type "Filter"' in error


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_stable_baselines_trains_our_extractor():
    train = example("stable_baselines")["train"]
    fresh, trained = (train(steps).policy.features_extractor.parameters() for steps in (0, 256))
    assert not any(map(torch.equal, fresh, trained))


def test_the_policy_gradient_script_learns():
    assert example("policy_gradient")["train"](updates=20) > 60


def test_a_loop_of_ones_own_learns():
    assert example("own_loop")["train"](episodes=300) == 1
