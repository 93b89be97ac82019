import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from structrl.config.experiment import Experiment, build_experiment
from structrl.config.files import Name
from structrl.config.layers import compose
from structrl.config.recipe import Recipe
from structrl.runs.directory import RunDirectory
from structrl.runs.running import prepared


def train(
    agent: Name,
    task: Name,
    *layers: Name,
    out: Name | None = None,
    seed: int | None = None,
    steps: int | None = None,
    device: str | torch.device | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Path:
    """Train an agent on a task, and return the run's directory.

    Args:
        agent: A recipe's name, or a file's path.
        task: The same, or a Gymnasium id.
        layers: Further recipes, of which a later one wins. `"paper"` is the published settings.
        out: A new or empty directory. By default, one under `runs/`.
        seed: Short for `training.seed`.
        steps: Short for `training.steps`.
        device: Short for `training.device`.
        overrides: Settings by their dotted keys, as in `{"agent.filter.queries": 4}`.
        progress: Whether to show progress on standard error.
    """
    short = {"seed": seed, "steps": steps, "device": device and str(device)}
    short = {f"training.{name}": value for name, value in short.items() if value is not None}
    overrides = {**(overrides or {}), **short}
    recipe = compose(agent, task, layers, overrides)
    experiment = build_experiment(recipe)
    if out is not None:
        RunDirectory(out).require_empty()
        return start(recipe, experiment, lambda: RunDirectory(out), progress)
    name = f"{Path(agent).stem}-{Path(task).stem}-seed{experiment.settings.seed}"
    name = re.sub(r"[^\w-]", "-", name)
    return start(recipe, experiment, lambda: RunDirectory.unused(name), progress)


def start(
    recipe: Recipe, experiment: Experiment, claim: Callable[[], RunDirectory], progress: bool
) -> Path:
    """`claim` is called once nothing more can be refused."""
    with prepared(recipe, experiment) as running, (run := claim()).locked():
        run.require_empty()
        run.write_recipe(experiment.resolved)
        running.finish(run, progress)
    return run.path
