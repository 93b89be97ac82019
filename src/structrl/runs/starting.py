import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from structrl.config.experiment import Experiment, build_experiment, build_learning
from structrl.config.files import Name
from structrl.config.layers import compose
from structrl.envs.task import Envs
from structrl.errors import UserError
from structrl.runs.directory import RunDirectory
from structrl.runs.opening import evaluate_experiment
from structrl.runs.progress import Show, progress_bar
from structrl.training import Trainer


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
    learner, replay, bonus = build_learning(recipe, experiment)
    settings = experiment.settings

    name = re.sub(r"[^\w-]", "-", f"{Path(agent).stem}-{Path(task).stem}-seed{settings.seed}")
    run = RunDirectory.unused(name) if out is None else RunDirectory(Path(out).expanduser())
    run.require_empty()
    with (
        _threads(settings.threads),
        torch.random.fork_rng(),
        progress_bar(settings.steps, progress) as show,
    ):
        torch.manual_seed(settings.seed)
        with closing(Trainer(learner, replay, _envs(experiment, 0), settings, bonus)) as trainer:
            run.start(experiment.resolved)
            _run(trainer, experiment, run, show)
    return run.path


def _run(trainer: Trainer, experiment: Experiment, run: RunDirectory, show: Show) -> None:
    settings = experiment.settings
    intervals = settings.log_every, settings.eval_every, settings.checkpoint_every
    seconds, before = 0.0, 0

    def due(every: int | None) -> bool:
        finished = trainer.step >= settings.steps
        return every is not None and (finished or trainer.step // every > before // every)

    while (before := trainer.step) < settings.steps:
        started = perf_counter()
        try:
            trainer.advance()
        except UserError as error:
            raise UserError(f"training failed at step {before:,}: {error}") from error
        changes = [x for x in experiment.task.changes if before < x["at"] <= trainer.step]
        if changes:
            trainer.switch(_envs(experiment, trainer.step))
        seconds += perf_counter() - started
        line: dict[str, Any] | None = None
        if changes or any(map(due, intervals)):
            line = trainer.metrics() | {"seconds": round(seconds, 3)}
            if changes:
                line["changes"] = changes
            if due(settings.eval_every):
                result = evaluate_experiment(
                    experiment, trainer.step, settings.eval_episodes, "test", seed=0
                )
                line |= {f"test_{name}": value for name, value in result._asdict().items()}
            run.log(line)
        if due(settings.checkpoint_every):
            run.save_weights(experiment.agent, trainer.step)
        show(trainer.step, line)


def _envs(experiment: Experiment, step: int) -> Envs:
    return experiment.task.at(step).make(
        experiment.settings.envs, "train", experiment.settings.seed
    )


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
