"""From a recipe to an agent and its learner. A trial pass through each block sizes the next."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from structrl import protocols
from structrl.agents import MuZeroLearner, Perception, PlanningAgent
from structrl.agents.objectives import frames_read
from structrl.agents.perception import prepare
from structrl.config.builder import build_block, build_section, require_known
from structrl.config.classes import import_named
from structrl.config.recipe import Key, Recipe
from structrl.envs import Task
from structrl.errors import UserError
from structrl.replay import PrioritizedReplay
from structrl.training import Settings

AGENT_KEYS = ("encoder", "slots", "filter", "simulator", "search", "objectives")
TRIAL_ROWS = 2


@dataclass
class Experiment:
    agent: PlanningAgent
    task: Task
    settings: Settings
    resolved: dict[str, Any]
    """The recipe, with every default written out."""


def build_experiment(recipe: Recipe) -> Experiment:
    """Build the agent, on the CPU and in eval mode, with weights that follow the run's seed."""
    settings, written_settings = build_section(recipe, "training", Settings)
    task, written_task = build_section(recipe, "task", Task)
    with recipe.blame(("task",)):
        module, colon, _ = task.id.partition(":")
        if colon:
            import_named(module, recipe.trusted)
        with closing(task.make(TRIAL_ROWS, "train", settings.seed)) as envs:
            observation = torch.as_tensor(envs.reset(seed=0)[0])
            actions = int(envs.single_action_space.n)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(settings.seed)
        assembly = _Assembly(recipe)
        agent = assembly.agent(observation, actions, settings.discount)
    resolved = {"agent": assembly.written, "task": written_task, "training": written_settings}
    return Experiment(agent, task, settings, resolved)


def build_learning(
    recipe: Recipe, experiment: Experiment
) -> tuple[MuZeroLearner, PrioritizedReplay]:
    """Move the agent to its device, and build its learner and replay into `experiment.resolved`."""
    settings, resolved = experiment.settings, experiment.resolved
    with recipe.blame(("training",)):
        move(experiment.agent, settings.device)
    learner, resolved["learner"] = build_block(
        recipe,
        ("learner",),
        recipe.data.get("learner"),
        MuZeroLearner,
        agent=experiment.agent,
        discount=settings.discount,
    )
    replay, resolved["replay"] = build_block(
        recipe,
        ("replay",),
        recipe.data.get("replay"),
        PrioritizedReplay,
        envs=settings.envs,
        window=learner.window,
        frames=learner.frames,
        seed=settings.seed,
    )
    return learner, replay


def move(agent: PlanningAgent, device: str) -> None:
    try:
        agent.to(device)
    # Torch asserts, when it was built without the device.
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"device {device!r} cannot be used: {error}") from error


class _Assembly:
    """Builds an agent's blocks in order, and tries each on what the one before it gave."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.specs = recipe.data.get("agent") or {}
        require_known(recipe, ("agent",), self.specs, AGENT_KEYS)
        self.written: dict[str, Any] = dict.fromkeys(AGENT_KEYS) | {"objectives": {}}
        self.before = "the task's observations"

    def agent(self, observation: Tensor, actions: int, discount: float) -> PlanningAgent:
        perception = self._perception(observation)
        percept = perception(observation)
        shape = tuple(percept.state.shape[1:])
        with self._trial(
            "simulator", protocols.Model, shape=shape, actions=actions, discount=discount
        ) as simulator:
            state = simulator.represent(percept.state)
        with self._trial("search", protocols.Search) as search:
            search(simulator, state, explore=False)
        objectives = self._objectives(percept, observation, actions)
        shape = tuple(observation.shape[1:])
        return PlanningAgent(
            perception, simulator, search, objectives, shape, observation.dtype
        ).eval()

    def _perception(self, observation: Tensor) -> Perception:
        prepared = prepare(observation)
        with self._trial("encoder", protocols.Encoder, shape=tuple(prepared.shape[1:])) as encoder:
            tokens = _as_set(encoder(prepared))
        slots = filter_ = None
        if self.specs.get("slots") is not None:
            with self._trial("slots", protocols.SlotBinder, dim=tokens.shape[-1]) as slots:
                tokens = _as_set(slots(tokens).slots)
        if self.specs.get("filter") is not None:
            with self._trial("filter", protocols.Filter, dim=tokens.shape[-1]) as filter_:
                _as_set(filter_(tokens).state)
        return Perception(encoder, slots, filter_)

    def _objectives(
        self, percept: protocols.Percept, observation: Tensor, actions: int
    ) -> dict[str, Any]:
        specs = self.specs.get("objectives") or {}
        require_known(self.recipe, ("agent", "objectives"), specs, specs)
        sizes = {"dim": percept.slots.shape[-1], "shape": tuple(percept.observation.shape[1:])}
        objectives = {}
        for name, spec in specs.items():
            if spec is not None:
                key = ("agent", "objectives", name)
                if "." in name or hasattr(nn.ModuleDict(), name):
                    raise self.recipe.error(key, "torch allows no module that name")
                objectives[name], self.written["objectives"][name] = build_block(
                    self.recipe, key, spec, protocols.Objective, actions=actions, **sizes
                )
                with self._fitting(key, objectives[name], "the percept"):
                    loss = objectives[name](percept, _blank_batch(observation, objectives[name]))
                    if loss.ndim:
                        raise UserError(f"it must give a scalar, not {list(loss.shape)}")
        return objectives

    @contextmanager
    def _trial(self, name: str, kind: Any, **known: Any) -> Iterator[Any]:
        key = ("agent", name)
        block, self.written[name] = build_block(
            self.recipe, key, self.specs.get(name), kind, **known
        )
        with self._fitting(key, block, self.before):
            yield block
        self.before = type(block).__name__

    @contextmanager
    def _fitting(self, key: Key, block: nn.Module, before: str) -> Iterator[None]:
        block.eval()
        try:
            yield
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            problem = f"{type(block).__name__} does not fit {before}: {error}"
            raise self.recipe.error(key, problem, ("class_path",)) from error


def _as_set(output: Tensor) -> Tensor:
    if output.ndim != 3 or len(output) != TRIAL_ROWS:
        raise UserError(f"it must give a set [B,N,D], not {list(output.shape)} for B={TRIAL_ROWS}")
    return output


def _blank_batch(observation: Tensor, objective: nn.Module) -> protocols.Batch:
    """The least that a learner would give `objective`."""
    frames = torch.stack([observation] * frames_read(objective), dim=1)
    zeros = torch.zeros(TRIAL_ROWS, max(frames.shape[1] - 1, 1))
    return protocols.Batch(frames, zeros.long(), zeros, terminated=zeros != 0, mask=zeros == 0)
