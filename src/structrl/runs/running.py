"""A run under way: its metrics, evaluations, changes of task and checkpoints."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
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
from structrl.runs.storage import take_apart, write
from structrl.training import Trainer, generators

log = logging.getLogger("structrl")


class Running:
    _chart: Callable[[str], None]

    def __init__(self, experiment: Experiment, trainer: Trainer) -> None:
        self.experiment, self.trainer, self.settings = experiment, trainer, experiment.settings
        self._seconds = 0.0
        self._lines: list[str] = []
        self._pending: dict[str, Any] | None = None
        """A line that is logged only after the checkpoint, since its evaluation may fail."""

    def restore(self, run: RunDirectory, state: dict[str, Any]) -> bool:
        """Go back to the checkpoint's `state`. Return whether its episodes go on too."""
        try:
            run.checkpoint.fill(self.trainer.replay)
            restored = self.trainer.load_state_dict(state["trainer"])
        except UserError:
            raise
        except (LookupError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"{run.checkpoint.state} does not fit {run.recipe}: {error}") from error
        self._seconds, self._lines, self._pending = state["progress"]
        run.save_weights(self.experiment.agent, self.trainer.step)
        return restored

    def finish(self, run: RunDirectory, progress: bool) -> None:
        """Train to the last step, or until a signal asks for a checkpoint and an exit."""
        # Lines that came after the checkpoint are about to be lived again.
        write(run.metrics, "".join(self._lines).encode())
        boards = board(run.path / "tensorboard", self._lines)
        with (
            boards if self.settings.tensorboard else nullcontext(lambda line: None) as self._chart,
            progress_bar(self.trainer.step, self.settings.steps, progress) as show,
        ):
            try:
                self._log(run, show)
                while self.trainer.step < self.settings.steps:
                    with deferred_signals() as signals:
                        self._train_to_a_checkpoint(run, show, signals)
                    self._log(run, show)
            except UserError as error:
                intact = " The last checkpoint is intact." * run.checkpoint.state.exists()
                problem = f"training failed at step {self.trainer.step:,}: {error}.{intact}"
                raise UserError(problem) from error

    def _train_to_a_checkpoint(self, run: RunDirectory, show: Show, signals: list[int]) -> None:
        intervals = self.settings.checkpoint_every, self.settings.eval_every
        while True:
            before = self.trainer.step
            self._advance()
            if signals or any(self._due(every, before) for every in intervals):
                break
            self._log(run, show)
        self._save(run)
        if signals:
            log.warning("Saved. To go on: %s", run.command("resume"))

    def _advance(self) -> None:
        settings, trainer = self.settings, self.trainer
        before, started = trainer.step, perf_counter()
        trainer.advance()
        changes = [x for x in self.experiment.task.changes if before < x["at"] <= trainer.step]
        if changes:
            trainer.switch(_envs(self.experiment, trainer.step))
        self._seconds += perf_counter() - started
        intervals = settings.log_every, settings.eval_every, settings.checkpoint_every
        if changes or any(self._due(every, before) for every in intervals):
            line: dict[str, Any] = trainer.metrics() | {"seconds": round(self._seconds, 3)}
            line |= {"changes": changes} if changes else {}
            self._pending = {"line": line, "evaluate": self._due(settings.eval_every, before)}

    def _log(self, run: RunDirectory, show: Show) -> None:
        pending, self._pending, step = self._pending, None, self.trainer.step
        if pending is not None:
            if pending["evaluate"]:
                episodes = self.settings.eval_episodes
                result = evaluate_experiment(self.experiment, step, episodes, "test", seed=0)
                pending["line"] |= {f"test_{name}": x for name, x in result._asdict().items()}
            self._lines.append(json.dumps(pending["line"]) + "\n")
            run.log(self._lines[-1])
            self._chart(self._lines[-1])
        show(step, pending and pending["line"])

    def _due(self, every: int | None, before: int) -> bool:
        step = self.trainer.step
        finished = step >= self.settings.steps
        return every is not None and (finished or step // every > before // every)

    def _save(self, run: RunDirectory) -> None:
        agent = self.experiment.agent
        for name, weight in agent.named_parameters():
            if not weight.isfinite().all():
                raise UserError(f"the weight {name} is not finite, and so would be the next loss")
        state = {"progress": [self._seconds, self._lines, self._pending]}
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
            # A state that cannot be saved is refused now, and not at the first checkpoint.
            take_apart(trainer.state_dict(), {})
            yield Running(experiment, trainer)


def _envs(experiment: Experiment, step: int) -> Envs:
    settings = experiment.settings
    return experiment.task.at(step).make(settings.envs, "train", settings.seed)
