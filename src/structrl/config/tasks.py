"""From a recipe to its task, tried out before any work is done."""

import sys
from contextlib import closing

import gymnasium as gym
from torch import Tensor

from structrl.config.builder import build_section
from structrl.config.classes import import_named, require_trusted
from structrl.config.recipe import Recipe
from structrl.envs import Task
from structrl.errors import UserError
from structrl.spaces import Spaces
from structrl.training import Settings, generators

TRIAL_ROWS = 2


def try_task(recipe: Recipe, settings: Settings) -> tuple[Task, Spaces, Tensor]:
    """Return the scheduled task, its spaces, and a packed batch of its observations."""
    task = build_section(recipe, "task", Task).scheduled(settings.steps)
    with recipe.blame(("task",)), generators.seeded(settings.seed):
        _import_task(task.id, recipe.trusted)
        spaces, observation = _try(task, settings.seed)
        for change in task.changes:
            if _try(task.at(change["at"]), settings.seed)[0] != spaces:
                raise UserError(f"changes must keep the observations and actions, unlike {change}")
        found = Spaces(*spaces)
        return task, found, found.pack(observation)


def _import_task(task_id: str, trusted: frozenset[str] | None) -> None:
    module, colon, name = task_id.rpartition(":")
    if colon:
        import_named(module, trusted)
    # Making a registered task imports the module that it was registered with.
    spec = gym.registry.get(name)
    for entry_point in (spec.entry_point, spec.vector_entry_point) if spec and not colon else ():
        if isinstance(entry_point, str) and (owner := entry_point.split(":")[0]) not in sys.modules:
            require_trusted(owner, trusted)


def _try(task: Task, seed: int) -> tuple[tuple[gym.Space[object], gym.Space[object]], object]:
    with closing(task.make(TRIAL_ROWS, "train", seed)) as envs:
        try:
            observation = envs.reset(seed=0)[0]
        except (AssertionError, TypeError, ValueError) as error:
            raise UserError(f"cannot reset {task.id}, so check its kwargs: {error!r}") from error
        return (envs.single_observation_space, envs.single_action_space), observation
