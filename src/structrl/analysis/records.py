"""Finding runs, and sorting them into those that differ by their seed alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structrl.analysis.statistics import recovery_steps
from structrl.config.files import Name
from structrl.config.recipe import flatten
from structrl.errors import UserError
from structrl.runs.directory import RunDirectory
from structrl.runs.scores import final_scores
from structrl.runs.storage import reading

_NO_MATTER = {
    f"training.{name}"
    for name in (
        *("seed", "device", "threads", "tensorboard"),
        *("log_every", "checkpoint_every", "eval_every", "eval_episodes"),
    )
}


@dataclass
class Record:
    run: RunDirectory
    agent: str
    task: str
    seed: int
    settings: dict[str, Any]
    lines: list[dict[str, Any]]
    scores: dict[str, Any] | None = None
    """Those of the final weights, if the run has finished and can be opened."""

    @property
    def finished(self) -> bool:
        return bool(self.lines[-1]["step"] >= self.settings["training.steps"])

    def curve(self, name: str = "return") -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The steps at which a metric was logged, and its values."""
        points = [(line["step"], line[name]) for line in self.lines if line.get(name) is not None]
        steps, values = np.array(points, float).reshape(-1, 2).T
        return steps, values

    def changes(self) -> list[tuple[int, int]]:
        """Each change of the task: the step that it was set for, and the one at which it came."""
        return [(x["changes"][-1]["at"], x["step"]) for x in self.lines if x.get("changes")]

    def recoveries(self) -> dict[int, float]:
        """The `recovery_steps` of each change, by the step that it was set for."""
        changes = self.changes()
        ends = [*(step for _, step in changes[1:]), inf]
        return {
            planned: recovery_steps(*self.curve(), step, until)
            for (planned, step), until in zip(changes, ends, strict=False)
        }


type Groups = dict[str, dict[str, list[Record]]]
"""By task, and then by agent."""


def gather(paths: Iterable[Name], allow: Iterable[str], notes: list[str]) -> Groups:
    """Read every run in or under `paths`. What is left out is explained in `notes`."""
    records = []
    for run in _find(paths):
        try:
            records.append(_read(run))
        except UserError as error:
            notes.append(f"Left out: {error}")
    if not records:
        raise UserError(" ".join(["there is no run to report on.", *notes]))
    for alike in _grouped(records, "task"):
        for record, words in zip(alike, _differences(alike, _shapes_task), strict=True):
            record.task += words
    for alike in _grouped(records, "task", "agent"):
        for record, words in zip(alike, _differences(alike, _matters), strict=True):
            record.agent += words
    groups: Groups = {}
    for repeats in _grouped(records, "task", "agent", "seed"):
        record = max(repeats, key=lambda record: record.lines[-1]["step"])
        others = (other.run.path for other in repeats if other is not record)
        notes += [f"Left out: {path} has the seed of {record.run.path}." for path in others]
        groups.setdefault(record.task, {}).setdefault(record.agent, []).append(record)
        _score(record, allow, notes)
    return groups


def _grouped(records: list[Record], *fields: str) -> list[list[Record]]:
    key = attrgetter(*fields)
    return [list(group) for _, group in groupby(sorted(records, key=key), key)]


def _find(paths: Iterable[Name]) -> list[RunDirectory]:
    found: dict[object, RunDirectory] = {}
    for folder in map(RunDirectory, paths):
        recipes = sorted(folder.path.rglob(folder.recipe.name))
        if not recipes:
            raise UserError(f"{folder.path} is not a run, and holds none")
        found |= {path.resolve(): RunDirectory(path.parent) for path in recipes}
    return list(found.values())


def _read(run: RunDirectory) -> Record:
    settings = flatten(run.read_recipe())
    with reading(run.recipe):
        names = str(settings["names.agent"]), str(settings["names.task"])
        seed, _ = int(settings["training.seed"]), int(settings["training.steps"])
    record = Record(run, *names, seed, settings, run.read_metrics())
    if not record.lines:
        raise UserError(f"{run.path} has logged nothing yet")
    with reading(run.metrics):
        if not np.isfinite(record.curve()).all():
            raise ValueError("it has a return that is not finite")
    return record


def _shapes_task(key: str) -> bool:
    return key.startswith("task.") and key != "task.scale_rewards"


def _matters(key: str) -> bool:
    return key not in _NO_MATTER


def _differences(records: list[Record], counts: Callable[[str], bool]) -> list[str]:
    """Words for each record's name, from enough of its settings to tell unlike runs apart."""
    keys = sorted(filter(counts, {key for record in records for key in record.settings}))
    # These go first, since a run's length or a class drags other settings along with it.
    keys.sort(key=lambda key: (key != "training.steps", not key.endswith("class_path")))
    telling: list[str] = []

    def kinds(keys: list[str]) -> int:
        return len({tuple(repr(x.settings.get(key)) for key in keys) for x in records})

    for key in keys:
        if kinds([*telling, key]) > kinds(telling):
            telling.append(key)
    return ["".join(f" {_short(key)}={x.settings.get(key)}" for key in telling) for x in records]


def _short(key: str) -> str:
    return key.replace(".init_args", "").removesuffix(".class_path").removeprefix("agent.")


def _score(record: Record, allow: Iterable[str], notes: list[str]) -> None:
    try:
        if record.run.describe_weights()["step"] < record.settings["training.steps"]:
            raise UserError("it has not finished")
        record.scores = final_scores(record.run, allow)
    except UserError as error:
        notes.append(f"{record.run.path} has no score: {error}")
