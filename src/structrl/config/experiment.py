"""From a recipe to everything that a run needs."""

from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import torch

from structrl import protocols
from structrl.agents import Agent, Learner
from structrl.config.assemble import TRIAL_ROWS, Assembly
from structrl.config.builder import build_block, build_section
from structrl.config.classes import import_named
from structrl.config.recipe import Recipe
from structrl.envs import Task
from structrl.envs.task import Envs
from structrl.errors import UserError
from structrl.replay import PrioritizedReplay
from structrl.training import Settings


@dataclass
class Experiment:
    agent: Agent
    task: Task
    settings: Settings
    resolved: dict[str, Any]
    """The recipe, with every default written out."""


def build_experiment(recipe: Recipe) -> Experiment:
    """Build the agent, on the CPU and in eval mode, with weights that follow the run's seed."""
    settings = build_section(recipe, "training", Settings)
    task = build_section(recipe, "task", Task).scheduled(settings.steps)
    with recipe.blame(("task",)):
        module, colon, _ = task.id.rpartition(":")
        if colon:
            import_named(module, recipe.trusted)
        with closing(task.make(TRIAL_ROWS, "train", settings.seed)) as envs:
            assembly = Assembly(recipe, envs, _first_observation(task, envs))
            _try_changes(task, envs)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(settings.seed)
        agent = assembly.agent(settings.discount)
    resolved = {"agent": assembly.written, "task": asdict(task), "training": asdict(settings)}
    return Experiment(agent, task, settings, resolved)


def build_learning(
    recipe: Recipe, experiment: Experiment
) -> tuple[Learner, PrioritizedReplay, protocols.Bonus | None]:
    """Move the agent to its device, and build what trains it, into `experiment.resolved`."""
    settings = experiment.settings

    def build(name: str, kind: Any, **known: Any) -> Any:
        spec = recipe.data.get(name)
        block, experiment.resolved[name] = build_block(recipe, (name,), spec, kind, **known)
        return block

    with recipe.blame(("training",)):
        move(experiment.agent, settings.device)
    learner = build("learner", Learner, agent=experiment.agent, discount=settings.discount)
    windows = {name: getattr(learner, name) for name in ("window", "frames", "length", "burn_in")}
    replay = build("replay", PrioritizedReplay, envs=settings.envs, seed=settings.seed, **windows)
    experiment.resolved["bonus"] = None
    with torch.random.fork_rng():
        torch.manual_seed(settings.seed)
        bonus = build("bonus", protocols.Bonus) if recipe.data.get("bonus") else None
    return learner, replay, bonus


def move(agent: Agent, device: str) -> None:
    try:
        agent.to(device)
    # Torch asserts, when it was built without the device.
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"device {device!r} cannot be used: {error}") from error


def _first_observation(task: Task, envs: Envs) -> torch.Tensor:
    try:
        return torch.as_tensor(envs.reset(seed=0)[0])
    except (AssertionError, TypeError, ValueError) as error:
        raise UserError(f"cannot reset {task.id}, so check its kwargs: {error!r}") from error


def _try_changes(task: Task, original: Envs) -> None:
    """Find a change that would fail now, not hours into the run."""
    for change in task.changes:
        with closing(task.at(change["at"]).make(TRIAL_ROWS, "train", 0)) as envs:
            _first_observation(task, envs)
            spaces = envs.observation_space, envs.action_space
            if spaces != (original.observation_space, original.action_space):
                raise UserError(f"changes must keep the observations and actions, unlike {change}")
