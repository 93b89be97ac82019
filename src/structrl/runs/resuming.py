from collections.abc import Iterable
from pathlib import Path

from structrl.config.experiment import build_experiment
from structrl.config.files import Name
from structrl.config.recipe import Recipe
from structrl.errors import UserError, whole
from structrl.runs.directory import RunDirectory
from structrl.runs.opening import stored_recipe
from structrl.runs.running import log, prepared
from structrl.training import Settings


def resume(
    run: Name, *, steps: int | None = None, allow: Iterable[str] = (), progress: bool = True
) -> Path:
    """Go on from a run's last checkpoint, and return its directory.

    On one machine's CPU, it ends as it would have if it had been left alone.

    Args:
        run: The run's directory.
        steps: A new length, counted from the run's start. Schedules stay as they were fixed.
        allow: As for `load`.
        progress: Whether to show progress on standard error.
    """
    directory = RunDirectory(run)
    # What is no run must not gain a lock.
    directory.read_recipe()
    with directory.locked():
        go_on(directory, stored_recipe(directory, allow), steps, progress)
    return directory.path


def go_on(run: RunDirectory, recipe: Recipe, steps: int | None, progress: bool) -> None:
    experiment = build_experiment(recipe)
    state = run.checkpoint.load() if _has_saved(run, experiment.settings) else None
    step, settings = state["trainer"]["step"] if state else 0, experiment.settings
    if extends := steps not in (None, settings.steps):
        settings.steps = experiment.resolved["training"]["steps"] = whole("steps", steps, 1)
        if settings.steps < step:
            raise UserError(f"steps counts from the start, and the run is at step {step:,}")
    with prepared(recipe, experiment, step) as running:
        restored = state is None or running.restore(run, state)
        if step >= settings.steps:
            log.warning("%s has finished. To extend it, ask for more steps", run.path)
        elif state is None:
            log.warning("%s had reached no checkpoint, so it starts from step 0", run.path)
        elif not restored:
            log.warning("the task's state cannot be restored, so new episodes start")
        if extends:
            run.write_recipe(experiment.resolved)
        running.finish(run, progress)


def _has_saved(run: RunDirectory, settings: Settings) -> bool:
    """A checkpoint is written before its weights and its line of metrics."""
    first = min(settings.checkpoint_every, settings.steps, settings.eval_every or settings.steps)
    if run.checkpoint.state.exists() or run.weights.exists():
        return True
    return run.metrics.exists() and any(line["step"] >= first for line in run.read_metrics())
