import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import torch

from structrl import training
from structrl.agents import Agent
from structrl.config.experiment import Experiment, build_experiment, move
from structrl.config.files import Name
from structrl.config.recipe import Recipe
from structrl.envs.task import Split
from structrl.errors import require_at_least
from structrl.runs.directory import RunDirectory

# How many episodes are played at once, by the kind of observation.
_EVALUATION_ENVS = {"pixels": 64, "grids": 64, "vectors": 256}


def load(run: Name, *, allow: Iterable[str] = (), device: str = "cpu") -> Agent:
    """Return a run's agent, with its latest weights, in eval mode.

    A run is data: nothing is unpickled, and a module that it names is imported only if it is in
    `allow` or in the comma-separated `STRUCTRL_ALLOW`.
    """
    return open_run(RunDirectory(run), allow or (), device)[0].agent


def evaluate(
    run: Name,
    *,
    episodes: int = 500,
    split: Split = "test",
    seed: int = 0,
    allow: Iterable[str] = (),
    device: str = "cpu",
) -> training.Evaluation:
    """Score a run's agent, greedily, on all levels (`"test"`) or on those that it trained on.

    A changing task is played as it stood when the weights were saved.
    """
    require_at_least(1, episodes=episodes)
    experiment, step = open_run(RunDirectory(run), allow or (), device)
    with torch_threads(experiment.settings.threads):
        return evaluate_experiment(experiment, step, episodes, split, seed)


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def evaluate_experiment(
    experiment: Experiment, step: int, episodes: int, split: Split, seed: int
) -> training.Evaluation:
    count = min(episodes, _EVALUATION_ENVS[experiment.spaces.kind])
    with closing(experiment.task.at(step).make(count, split, experiment.settings.seed)) as envs:
        return training.evaluate(experiment.agent, envs, episodes, seed)


def stored_recipe(run: RunDirectory, allow: Iterable[str]) -> Recipe:
    """A run's recipe, which may import only what is allowed."""
    listed = os.environ.get("STRUCTRL_ALLOW", "").replace(",", " ").split()
    trusted = frozenset([*listed, *([allow] if isinstance(allow, str) else allow)])
    return Recipe(run.read_recipe(), {(): str(run.recipe)}, trusted)


def open_run(
    run: RunDirectory, allow: Iterable[str] | None, device: str = "cpu"
) -> tuple[Experiment, int]:
    """Return a run with its latest weights, and their step. `None` allows any module."""
    recipe = Recipe(run.read_recipe()) if allow is None else stored_recipe(run, allow)
    experiment = build_experiment(recipe)
    step = run.load_weights(experiment.agent)
    move(experiment.agent, device)
    return experiment, step
