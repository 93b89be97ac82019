"""From a sweep's file to the resolved recipe of each of its runs."""

import re
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any
from zlib import crc32

from structrl.config import files
from structrl.config.builder import build_section
from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.config.recipe import Recipe
from structrl.errors import UserError

MAX_RUNS = 10_000


@dataclass
class Sweep:
    """A sweep's file. There is a run for each agent, task, point of the grid and seed."""

    agents: list[str]
    tasks: list[str]
    seeds: list[int]
    layers: list[str] = field(default_factory=list)
    steps: int | None = None
    grid: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if {"training.seed"} & self.grid.keys():
            raise UserError("grid must leave training.seed to seeds")
        runs = 1
        axes = {"agents": self.agents, "tasks": self.tasks, "seeds": self.seeds}
        for name, values in (axes | self.grid).items():
            if not isinstance(values, list) or not values:
                raise UserError(f"{name} must be a list of at least one value, not {values!r}")
            if len(set(map(repr, values))) < len(values):
                raise UserError(f"{name} has a value twice")
            runs *= len(values)
        if runs > MAX_RUNS:
            raise UserError(f"it has {runs:,} runs, and the limit is {MAX_RUNS:,}")


def plan(path: Path) -> dict[Path, dict[str, Any]]:
    """Each run's folder within the sweep's, and its recipe. Any mistake is found here."""
    source = path.name if path.is_relative_to(files.BUILT_IN) else str(path)
    recipe = Recipe({"sweep": files.read(path)}, {(): source})
    sweep = build_section(recipe, "sweep", Sweep)

    def beside(name: str) -> files.Name:
        return files.find(name, "agents", "tasks", beside=path.parent) or name

    runs, layers = {}, list(map(beside, sweep.layers))
    for agent, task, *values in product(sweep.agents, sweep.tasks, *sweep.grid.values()):
        point = dict(zip(sweep.grid, values, strict=True))
        steps = {} if sweep.steps is None else {"training.steps": sweep.steps}
        recipe = compose(beside(agent), beside(task), layers, steps | point)
        experiment = build_experiment(recipe)
        # The machine that plans a sweep may lack the device that runs it.
        settings = experiment.settings
        experiment.settings = replace(settings, device="cpu")
        build_learning(recipe, experiment)
        varied = [f"{key}={value}" for key, value in point.items()]
        folder = Path(*map(_folder_name, [agent, task, *varied]))
        for seed in sweep.seeds:
            with recipe.blame(("seeds",)):
                threads = replace(settings, seed=seed).threads or 1
            resolved = runs[folder / f"seed{seed}"] = deepcopy(experiment.resolved)
            resolved["training"] |= {"seed": seed, "threads": threads}
    return runs


def _folder_name(name: str) -> str:
    """The name itself if it is safe on any system, and otherwise something as distinct."""
    safe = re.sub(r"[^\w=.-]|^\.", "-", name)[:80]
    return name if safe == name else f"{safe}-{crc32(name.encode()):08x}"
