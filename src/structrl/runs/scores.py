"""A run's final scores, worked out once and kept beside it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from typing import Any

from structrl.envs.task import Split
from structrl.errors import UserError
from structrl.runs.directory import RunDirectory
from structrl.runs.opening import evaluate_experiment, open_run, torch_threads
from structrl.runs.storage import write


def stored_scores(run: RunDirectory) -> dict[str, Any] | None:
    """Those of the present weights, if there are any."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        scores: dict[str, Any] = json.loads(run.scores.read_bytes())
        returns = [
            scores["test"]["mean_return"],
            scores.get("train", scores["test"])["mean_return"],
        ]
        if scores["weights"] == run.describe_weights() and all(map(isfinite, returns)):
            return scores
    return None


def final_scores(run: RunDirectory, allow: Iterable[str] | None) -> dict[str, Any]:
    """Each split's `Evaluation`. A task with no levels has only `test`."""
    if scores := stored_scores(run):
        return scores
    scores = {"weights": run.describe_weights()}
    experiment, step = open_run(run, allow)
    settings = experiment.settings
    splits: list[Split] = ["test"] if experiment.task.levels is None else ["test", "train"]
    with torch_threads(settings.threads):
        for split in splits:
            result = evaluate_experiment(experiment, step, settings.eval_episodes, split, seed=0)
            scores[split] = result._asdict()
    # Somebody else's run may be read-only.
    with suppress(UserError):
        write(run.scores, json.dumps(scores).encode())
    return scores
