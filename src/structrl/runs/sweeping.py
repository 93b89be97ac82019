from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console

from structrl.config import files
from structrl.config.recipe import flatten
from structrl.config.sweeps import plan
from structrl.errors import UserError, suggestion, whole
from structrl.runs.directory import RunDirectory
from structrl.runs.scores import stored_scores
from structrl.runs.storage import writing
from structrl.runs.workers import on_ray, on_this_machine


class Swept(NamedTuple):
    folder: Path
    failures: dict[Path, str]
    """Each run that failed, and why."""


def sweep(
    file: files.Name,
    *,
    out: files.Name | None = None,
    address: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Swept:
    """Train and score each run of a sweep. What is done is skipped, and what is begun resumed.

    Args:
        file: A sweep's name, or a file's path.
        out: The sweep's folder. By default `runs/`, and the file's name.
        address: A Ray cluster's. By default the runs are processes of this machine.
        workers: How many of those go at once. By default, as many as the cores can hold.
        progress: Whether to show progress on standard error.
    """
    if (path := files.find(file, "sweeps")) is None:
        hint = suggestion(str(file), files.built_in("sweeps"))
        raise UserError(f"there is no sweep or file {str(file)!r}. {hint}")
    if workers is not None and address is not None:
        raise UserError("workers is for this machine: a Ray cluster decides for itself")
    workers = None if workers is None else whole("workers", workers, 1)
    folder = Path("runs", path.stem) if out is None else Path(out).expanduser()
    runs = {folder / name: recipe for name, recipe in plan(path).items()}
    for run, recipe in runs.items():
        _require_same(RunDirectory(run), recipe)
    jobs = {run: recipe for run, recipe in runs.items() if not _is_done(RunDirectory(run), recipe)}
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)

    console = Console(
        stderr=True, quiet=not progress, highlight=False, markup=False, soft_wrap=True
    )
    console.print(f"{len(runs)} runs, of which {len(runs) - len(jobs)} are done")
    failures = {}
    if jobs:
        outcomes = on_ray(jobs, address) if address else on_this_machine(jobs, workers)
        for number, (run, failure) in enumerate(outcomes, len(runs) - len(jobs) + 1):
            console.print(f"{number} of {len(runs)} · {run} · {'failed' if failure else 'done'}")
            if failure:
                failures[run] = failure
    return Swept(folder, failures)


def _require_same(run: RunDirectory, recipe: dict[str, Any]) -> None:
    # A recipe that cannot be read fails its own run, and no other.
    wanted = found = flatten(recipe)
    with suppress(UserError):
        found = flatten(run.read_recipe())
    if changed := sorted(key for key in wanted | found if wanted.get(key) != found.get(key)):
        raise UserError(f"{run.path} was run with another {changed[0]}. Choose a new --out")


def _is_done(run: RunDirectory, recipe: dict[str, Any]) -> bool:
    scores = stored_scores(run)
    return scores is not None and scores["weights"]["step"] >= recipe["training"]["steps"]
