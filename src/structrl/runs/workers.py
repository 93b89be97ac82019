"""Where a sweep's runs are carried out. Each yields a run's folder, and its failure or `None`."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path
from typing import Any

from structrl.config import files
from structrl.errors import UserError
from structrl.machine import cores
from structrl.runs.signals import deferred_signals

type Jobs = Mapping[Path, dict[str, Any]]
type Outcomes = Iterator[tuple[Path, str | None]]

_RETRIES = 5


def on_this_machine(jobs: Jobs, workers: int | None) -> Outcomes:
    """A process for each run, so that a crash takes no other with it."""
    threads = max(recipe["training"]["threads"] for recipe in jobs.values())
    workers = workers or max(cores() // threads, 1)
    waiting = iter(jobs)
    running: dict[Future[tuple[str, str]], tuple[Path, subprocess.Popen[str]]] = {}
    with deferred_signals() as signals, ThreadPoolExecutor(workers) as readers:
        try:
            while not signals:
                for folder in islice(waiting, workers - len(running)):
                    process = _launch(folder, threads)
                    running[readers.submit(process.communicate, files.dump(jobs[folder]))] = (
                        folder,
                        process,
                    )
                if not running:
                    break
                for future in wait(running, 0.2, FIRST_COMPLETED).done if not signals else ():
                    folder, process = running.pop(future)
                    yield folder, _failure(process.returncode, future.result()[1])
        finally:
            # Each saves a checkpoint, and the readers wait for that.
            for _, process in running.values():
                process.terminate()


def on_ray(jobs: Jobs, address: str) -> Outcomes:
    """A run whose worker dies goes on from its checkpoint, on any node."""
    try:
        import ray
    except ImportError as error:
        raise UserError("--address needs the extra 'ray'") from error
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise UserError(f"cannot reach Ray at {address}: {error}") from error
    try:
        task: Any = ray.remote(max_calls=1, max_retries=_RETRIES)(_on_a_node)
        running = {}
        for folder, recipe in jobs.items():
            settings = recipe["training"]
            gpus = int(settings["device"].startswith("cuda"))
            sized = task.options(num_cpus=settings["threads"], num_gpus=gpus)
            shared = next(path for path in folder.resolve().parents if path.exists())
            running[sized.remote(Path.cwd(), shared, folder.resolve(), recipe)] = folder
        while running:
            (done,), _ = ray.wait(list(running))
            try:
                yield running[done], ray.get(done)
            except ray.exceptions.RayError as error:
                yield running[done], str(error)
            del running[done]
    finally:
        ray.shutdown()


def _on_a_node(working: Path, shared: Path, folder: Path, recipe: dict[str, Any]) -> str | None:
    from structrl.runs.job import complete

    if not shared.exists():
        return f"this node cannot see {shared}, which every node must share"
    if working.exists():
        os.chdir(working)
    try:
        complete(str(folder), recipe)
    except UserError as error:
        return str(error)
    return None


def _launch(folder: Path, threads: int) -> "subprocess.Popen[str]":
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "structrl.runs.job", folder],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        env=os.environ | limits,
    )


def _failure(status: int, errors: str) -> str | None:
    if status < 0:
        return f"it was killed by signal {-status}"
    return errors.strip() or f"exit status {status}" if status else None
