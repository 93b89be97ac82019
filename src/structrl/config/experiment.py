"""From a recipe to everything that a run needs."""

from dataclasses import asdict, dataclass
from typing import Any

import torch

from structrl import protocols
from structrl.agents import Agent, Learner
from structrl.config.assemble import Assembly
from structrl.config.builder import build_block, build_section
from structrl.config.recipe import Recipe
from structrl.config.tasks import try_task
from structrl.envs import Task
from structrl.errors import UserError
from structrl.replay import PrioritizedReplay
from structrl.spaces import Spaces
from structrl.training import Settings, generators


@dataclass
class Names:
    """What a report calls a run's agent and its task. By default, their recipes' names."""

    agent: str = "agent"
    task: str = "task"


@dataclass
class Experiment:
    agent: Agent
    task: Task
    spaces: Spaces
    settings: Settings
    resolved: dict[str, Any]
    """The recipe, with every default written out."""


def build_experiment(recipe: Recipe) -> Experiment:
    """Build the agent, on the CPU and in eval mode, with weights that follow the run's seed."""
    settings = build_section(recipe, "training", Settings)
    task, spaces, observation = try_task(recipe, settings)
    with torch.no_grad(), generators.seeded(settings.seed):
        assembly = Assembly(recipe, spaces, observation)
        agent = assembly.agent(settings.discount)
    resolved = {
        "names": asdict(build_section(recipe, "names", Names)),
        "agent": assembly.written,
        "task": asdict(task),
        "training": asdict(settings),
    }
    return Experiment(agent, task, spaces, settings, resolved)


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
    with generators.seeded(settings.seed):
        bonus = build("bonus", protocols.Bonus) if recipe.data.get("bonus") else None
    return learner, replay, bonus


def move(agent: Agent, device: str) -> None:
    try:
        agent.to(device)
    # Torch asserts, when it was built without the device.
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"device {device!r} cannot be used: {error}") from error
