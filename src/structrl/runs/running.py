"""A run under way: its metrics, evaluations, changes of task and checkpoints."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from shlex import quote
from time import perf_counter
from typing import Any

from structrl.config.experiment import Experiment, build_learning
from structrl.config.recipe import Recipe
from structrl.envs.task import Envs
from structrl.errors import UserError
from structrl.runs.board import board, require_tensorboard
from structrl.runs.directory import RunDirectory
from structrl.runs.opening import evaluate_experiment, torch_threads
from structrl.runs.progress import Show, progress_bar
from structrl.runs.signals import deferred_signals
from structrl.runs.storage import write
from structrl.training import Trainer, generators

log = logging.getLogger("structrl")


class Running:
    _chart: Callable[[str], None]

    def __init__(self, experiment: Experiment, trainer: Trainer) -> None:
        self.experiment, self.trainer, self.settings = experiment, trainer, experiment.settings
        self._seconds = 0.0
        self._lines: list[str] = []

    def restore(self, run: RunDirectory, state: dict[str, Any]) -> bool:
        """Go back to the checkpoint's `state`. Return whether its episodes go on too."""
        run.checkpoint.fill(self.trainer.replay)
        try:
            restored = self.trainer.load_state_dict(state["trainer"])
        except (LookupError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"{run.checkpoint.state} does not fit {run.recipe}: {error}") from error
        self._seconds, self._lines = state["seconds"], state["metrics"]
        run.save_weights(self.experiment.agent, self.trainer.step)
        return restored

    def finish(self, run: RunDirectory, progress: bool) -> None:
        """Train to the last step, or until a signal asks for a checkpoint and an exit."""
        # Lines that came after the checkpoint are about to be lived again.
        write(run.metrics, "".join(self._lines).encode())
        boards = board(run.path / "tensorboard", self._lines)
        with (
            boards if self.settings.tensorboard else nullcontext(lambda line: None) as self._chart,
            deferred_signals() as signals,
            progress_bar(self.trainer.step, self.settings.steps, progress) as show,
        ):
            while self.trainer.step < self.settings.steps:
                before = self.trainer.step
                try:
                    self._advance(run, show)
                    stopping = bool(signals)
                    if stopping or self._due(self.settings.checkpoint_every, before):
                        self._save(run)
                except UserError as error:
                    intact = " The last checkpoint is intact." * run.checkpoint.state.exists()
                    problem = f"training failed at step {before:,}: {error}.{intact}"
                    raise UserError(problem) from error
                if stopping:
                    log.warning("Saved. To go on: structrl resume %s", quote(str(run.path)))
                    break

    def _advance(self, run: RunDirectory, show: Show) -> None:
        settings, trainer = self.settings, self.trainer
        before, started = trainer.step, perf_counter()
        trainer.advance()
        changes = [x for x in self.experiment.task.changes if before < x["at"] <= trainer.step]
        if changes:
            trainer.switch(_envs(self.experiment, trainer.step))
        self._seconds += perf_counter() - started
        line: dict[str, Any] | None = None
        intervals = settings.log_every, settings.eval_every, settings.checkpoint_every
        if changes or any(self._due(every, before) for every in intervals):
            line = trainer.metrics() | {"seconds": round(self._seconds, 3)}
            if changes:
                line["changes"] = changes
            if self._due(settings.eval_every, before):
                result = evaluate_experiment(
                    self.experiment, trainer.step, settings.eval_episodes, "test", seed=0
                )
                line |= {f"test_{name}": value for name, value in result._asdict().items()}
            self._lines.append(json.dumps(line) + "\n")
            run.log(self._lines[-1])
            self._chart(self._lines[-1])
        show(trainer.step, line)

    def _due(self, every: int | None, before: int) -> bool:
        step = self.trainer.step
        finished = step >= self.settings.steps
        return every is not None and (finished or step // every > before // every)

    def _save(self, run: RunDirectory) -> None:
        agent = self.experiment.agent
        for name, weight in agent.named_parameters():
            if not weight.isfinite().all():
                raise UserError(f"the weight {name} is not finite, and so would be the next loss")
        state = {"seconds": self._seconds, "metrics": self._lines}
        run.checkpoint.save(state | {"trainer": self.trainer.state_dict()}, self.trainer.replay)
        run.save_weights(agent, self.trainer.step)


@contextmanager
def prepared(recipe: Recipe, experiment: Experiment, step: int = 0) -> Iterator[Running]:
    """Build all that trains, in the task as it stands at `step`. Nothing is written."""
    settings, scale_rewards = experiment.settings, experiment.task.scale_rewards
    if settings.tensorboard:
        require_tensorboard()
    learner, replay, bonus = build_learning(recipe, experiment)
    with torch_threads(settings.threads), generators.seeded(settings.seed):
        envs = _envs(experiment, step)
        with closing(Trainer(learner, replay, envs, settings, bonus, scale_rewards)) as trainer:
            yield Running(experiment, trainer)


def _envs(experiment: Experiment, step: int) -> Envs:
    settings = experiment.settings
    return experiment.task.at(step).make(settings.envs, "train", settings.seed)
