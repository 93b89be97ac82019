"""One run of a sweep, from wherever it stands to its final scores."""

import sys
from typing import Any

from structrl.config import files
from structrl.config.experiment import build_experiment
from structrl.config.recipe import Recipe
from structrl.errors import UserError
from structrl.runs.directory import RunDirectory
from structrl.runs.resuming import go_on
from structrl.runs.scores import final_scores
from structrl.runs.starting import start

# On a cluster, a worker that was given up for dead may take a moment to let go of its run.
_PATIENCE_SECONDS = 30


def complete(folder: str, resolved: dict[str, Any]) -> None:
    """The sweep's own recipe is trusted, and the folder's has been found equal to it."""
    run, recipe = RunDirectory(folder, _PATIENCE_SECONDS), Recipe(resolved)
    if run.recipe.exists():
        run.read_recipe()
        with run.locked():
            go_on(run, recipe, steps=None, progress=False)
    else:
        start(recipe, build_experiment(recipe), lambda: run, progress=False)
    final_scores(run, allow=None)


if __name__ == "__main__":
    try:
        complete(sys.argv[1], files.parse_value(sys.stdin.buffer.read().decode()))
    except UserError as error:
        sys.exit(str(error))
