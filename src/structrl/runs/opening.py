import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from structrl import training
from structrl.agents import PlanningAgent
from structrl.config.assemble import Experiment, build_experiment, move
from structrl.config.files import Name
from structrl.config.recipe import Recipe
from structrl.envs.task import Split
from structrl.errors import require_at_least
from structrl.runs.directory import RunDirectory

MAX_EVALUATION_ENVS = 64


def load(run: Name, *, allow: Iterable[str] = (), device: str = "cpu") -> PlanningAgent:
    """Return a run's agent, with its latest weights, in eval mode.

    A run is data: nothing is unpickled, and a module that it names is imported only if it is in
    `allow` or in the comma-separated `STRUCTRL_ALLOW`.
    """
    return _open(run, allow, device).agent


def evaluate(
    run: Name,
    *,
    episodes: int = 500,
    split: Split = "test",
    seed: int = 0,
    allow: Iterable[str] = (),
    device: str = "cpu",
) -> training.Evaluation:
    """Score a run's agent, greedily, on all levels (`"test"`) or on those that it trained on."""
    require_at_least(1, episodes=episodes)
    return evaluate_experiment(_open(run, allow, device), episodes, split, seed)


def evaluate_experiment(
    experiment: Experiment, episodes: int, split: Split, seed: int
) -> training.Evaluation:
    count = min(episodes, MAX_EVALUATION_ENVS)
    with closing(experiment.task.make(count, split, experiment.settings.seed)) as envs:
        return training.evaluate(experiment.agent, envs, episodes, seed)


def _open(path: Name, allow: Iterable[str], device: str) -> Experiment:
    run = RunDirectory(Path(path).expanduser())
    listed = os.environ.get("STRUCTRL_ALLOW", "").replace(",", " ").split()
    trusted = frozenset([*listed, *([allow] if isinstance(allow, str) else allow)])
    experiment = build_experiment(Recipe(run.read_recipe(), {(): str(run.recipe)}, trusted))
    run.load_weights(experiment.agent)
    move(experiment.agent, device)
    return experiment
