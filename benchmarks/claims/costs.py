"""Run each setting of the sweeps `paper-*` for a few updates on one core, and extrapolate.

PYTHONPATH=benchmarks python -m claims.costs
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from unittest.mock import patch

from figures import processor

from claims import RECORDS
from structrl.agents import Learner
from structrl.config import files
from structrl.config.experiment import build_experiment
from structrl.config.recipe import Recipe
from structrl.config.sweeps import plan
from structrl.runs.directory import RunDirectory
from structrl.runs.starting import start

UPDATES = 3
PIXEL_BATCH = 4


def hours(resolved):
    """What a run's updates would take. From pixels, a small batch's time is scaled up."""
    full, seconds = resolved["training"], []
    plans = resolved["agent"].get("search")
    batch, ahead = (PIXEL_BATCH, 112) if plans else (full["batch_size"], 2_000)
    steps = ahead + round(UPDATES * full["steps_per_update"])
    short = {"device": "cpu", "batch_size": batch, "learning_starts": ahead, "steps": steps}
    recipe = Recipe(resolved | {"training": full | short | {"eval_every": None}})

    def timed(learner, batch, update=Learner.update):
        started = process_time()
        metrics = update(learner, batch)
        seconds.append(process_time() - started)
        return metrics

    with TemporaryDirectory() as folder, patch.object(Learner, "update", timed):
        start(recipe, build_experiment(recipe), lambda: RunDirectory(Path(folder)), progress=False)
    updates = full["steps"] / full["steps_per_update"]
    return updates * min(seconds) * full["batch_size"] / batch / 3600


def cost(path):
    runs = plan(path)
    settings = {folder.parent: resolved for folder, resolved in runs.items()}
    total = sum(map(hours, settings.values())) * len(runs) / len(settings)
    return {"settings": len(settings), "runs": len(runs), "hours": round(total)}


if __name__ == "__main__":
    sweeps = {name: x for name, x in files.built_in("sweeps").items() if name.startswith("paper-")}
    found = {"machine": processor(), "sweeps": {name: cost(path) for name, path in sweeps.items()}}
    (RECORDS / "costs.json").write_text(json.dumps(found, indent=1) + "\n")
