"""Finding runs, and sorting them into those that differ by their seed alone."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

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

    def curve(self, name: str = "return") -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The steps at which a metric was logged, and its values."""
        points = [(line["step"], line[name]) for line in self.lines if line.get(name) is not None]
        steps, values = np.array(points, float).reshape(-1, 2).T
        return steps, values

    def changes(self) -> list[tuple[int, int]]:
        """Each change of the task: the step that it was set for, and the one at which it came."""
        return [(x["changes"][-1]["at"], x["step"]) for x in self.lines if x.get("changes")]


Groups = dict[str, dict[str, list[Record]]]
"""By task, and then by agent."""


def gather(paths: Iterable[Name], allow: Iterable[str], notes: list[str]) -> Groups:
    """Read every run in or under `paths`. What is left out is explained in `notes`."""
    named = defaultdict(list)
    for run in _find(paths):
        try:
            record = _read(run)
        except UserError as error:
            notes.append(f"Left out: {error}")
        else:
            named[record.task, record.agent].append(record)
    if not named:
        raise UserError(" ".join(["there is no run to report on.", *notes]))
    groups: Groups = defaultdict(lambda: defaultdict(list))
    for _, records in sorted(named.items()):
        _tell_apart(records)
        for record in sorted(records, key=lambda record: (record.agent, record.seed)):
            group = groups[record.task][record.agent]
            if group and group[-1].seed == record.seed:
                notes.append(f"Left out: {record.run.path} has the seed of {group[-1].run.path}.")
            else:
                group.append(record)
                _score(record, allow, notes)
    return {task: dict(agents) for task, agents in groups.items()}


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
    with reading(run.metrics):
        # A run that is under way may be in the middle of its last line.
        lines = list(map(json.loads, run.metrics.read_text("utf-8").split("\n")[:-1]))
        record = Record(run, *names, seed, settings, lines)
        if not (len(record.curve("step")[0]) and np.isfinite(record.curve()).all()):
            raise ValueError("it has no line yet, or a return that is not finite")
    return record


def _tell_apart(records: list[Record]) -> None:
    """Runs of one name may differ in a setting, as those of a grid do. Add it to their name."""
    keys = sorted({key for record in records for key in record.settings} - _NO_MATTER)
    # These go first, since a run's length or a class drags other settings along with it.
    keys.sort(key=lambda key: (key != "training.steps", not key.endswith("class_path")))
    telling: list[str] = []

    def kinds(keys: list[str]) -> list[tuple[str, ...]]:
        return sorted({tuple(repr(x.settings.get(key)) for key in keys) for x in records})

    for key in keys:
        if len(kinds([*telling, key])) > len(kinds(telling)):
            telling.append(key)
    for record in records:
        words = [f"{_short(key)}={record.settings.get(key)}" for key in telling]
        record.agent = " ".join([record.agent, *words])


def _short(key: str) -> str:
    return key.replace(".init_args", "").removesuffix(".class_path").removeprefix("agent.")


def _score(record: Record, allow: Iterable[str], notes: list[str]) -> None:
    try:
        if record.run.describe_weights()["step"] < record.settings["training.steps"]:
            raise UserError("it has not finished")
        record.scores = final_scores(record.run, allow)
    except UserError as error:
        notes.append(f"{record.run.path} has a curve, but no score: {error}")
