"""From a recipe to an agent. A trial pass through each block sizes the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from structrl import protocols
from structrl.agents import Agent, BeliefAgent, Perception, PlanningAgent
from structrl.agents.objectives import frames_read, steps_traced
from structrl.config.builder import Misfit, build_block, require_known
from structrl.config.recipe import Key, Recipe, RecipeError
from structrl.config.tasks import TRIAL_ROWS
from structrl.errors import UserError
from structrl.spaces import Spaces

PLANNING_KEYS = ("simulator", "search")
BELIEF_KEYS = ("belief", "values")
AGENT_KEYS = ("encoder", "slots", "filter", *PLANNING_KEYS, *BELIEF_KEYS, "objectives")


class Assembly:
    """Builds an agent's blocks in order, and tries each on what the one before it gave."""

    def __init__(self, recipe: Recipe, spaces: Spaces, observation: Tensor) -> None:
        self.recipe = recipe
        self.observation = observation
        self.spaces, self.actions = spaces, spaces.actions
        self.specs = recipe.data.get("agent") or {}
        require_known(recipe, ("agent",), self.specs, AGENT_KEYS)
        self.written: dict[str, Any] = dict.fromkeys(AGENT_KEYS) | {"objectives": {}}
        self.before = f"the observations of {recipe.data['task']['id']}"

    def agent(self, discount: float) -> Agent:
        """A belief agent if the recipe has a belief, and otherwise a planning agent."""
        remembers = self.specs.get("belief") is not None
        for name in PLANNING_KEYS if remembers else BELIEF_KEYS:
            if self.specs.get(name) is not None:
                problem = "an agent has a simulator and a search, or a belief and values, not both"
                raise self.recipe.error(("agent", name), problem)
        perception = self._perception()
        slots, state = perception(self.observation)
        *blocks, latent = self._belief(state) if remembers else self._planning(state, discount)
        objectives = self._objectives(perception, slots, latent.reshape(TRIAL_ROWS, -1))
        cls: Any = BeliefAgent if remembers else PlanningAgent
        agent: Agent = cls(perception, *blocks, objectives, self.spaces)
        return agent.eval()

    def _planning(self, percept: Tensor, discount: float) -> tuple[Any, Any, Tensor]:
        sizes = {"shape": tuple(percept.shape[1:]), "actions": self.actions, "discount": discount}
        with self._trial("simulator", protocols.Model, **sizes) as simulator:
            state = simulator.represent(percept)
        with self._trial("search", protocols.Search) as search:
            search(simulator, state, explore=False)
        return simulator, search, state

    def _belief(self, percept: Tensor) -> tuple[Any, Any, int, Tensor]:
        inputs = torch.zeros(TRIAL_ROWS, 1, percept[0].numel() + self.actions + 1)
        with self._trial("belief", protocols.Belief, input_dim=inputs.shape[-1]) as belief:
            latent = _as_set(belief(inputs, inputs[..., 0] == 0, None)[0])
        sizes = {"dim": latent.shape[-1], "actions": self.actions}
        with self._trial("values", protocols.Values, **sizes) as values:
            if (shape := values(latent).shape) != (TRIAL_ROWS, 1, self.actions):
                raise UserError(f"it must give {self.actions} values each, not {list(shape)}")
        return belief, values, self.actions, latent

    def _perception(self) -> Perception:
        prepared = self.spaces.convert(self.observation)
        sizes = {"shape": tuple(prepared.shape[1:]), "symbols": self.spaces.symbols}
        with self._trial("encoder", protocols.Encoder, **sizes) as encoder:
            tokens = _as_set(encoder(prepared))
        slots = filter_ = None
        if self.specs.get("slots") is not None:
            with self._trial("slots", protocols.SlotBinder, dim=tokens.shape[-1]) as slots:
                tokens = _as_set(slots(tokens).slots)
        if self.specs.get("filter") is not None:
            with self._trial("filter", protocols.Filter, dim=tokens.shape[-1]) as filter_:
                _as_set(filter_(tokens).state)
        return Perception(encoder, slots, filter_, self.spaces.convert)

    def _objectives(self, perception: Perception, slots: Tensor, latent: Tensor) -> dict[str, Any]:
        specs = self.specs.get("objectives") or {}
        require_known(self.recipe, ("agent", "objectives"), specs, specs)
        sizes = {
            "dim": slots.shape[-1],
            "latent_dim": latent.shape[-1],
            "actions": self.actions,
            "shape": tuple(self.spaces.convert(self.observation).shape[1:]),
        }
        objectives = {}
        for name, spec in specs.items():
            if spec is not None:
                key = ("agent", "objectives", name)
                if not isinstance(name, str) or "." in name or hasattr(nn.ModuleDict(), name):
                    raise self.recipe.error(key, "torch allows no module that name")
                objectives[name], self.written["objectives"][name] = build_block(
                    self.recipe, key, spec, protocols.Objective, **sizes
                )
                with self._fitting(key, objectives[name], self.before):
                    result = objectives[name](
                        *self._blank(objectives[name], perception, slots, latent)
                    )
                    loss = result.loss if isinstance(result, protocols.Report) else result
                    if loss.ndim:
                        raise UserError(f"it must give a scalar, not {list(loss.shape)}")
        return objectives

    def _blank(
        self, objective: nn.Module, perception: Perception, slots: Tensor, latent: Tensor
    ) -> tuple[protocols.Trace, protocols.Batch]:
        """The least that a learner would give `objective`."""
        steps = steps_traced(objective)
        frames = torch.stack([self.observation] * (steps + frames_read(objective) - 1), dim=1)
        traced = (torch.stack([part] * steps, dim=1) for part in (slots, latent))
        zeros = torch.zeros(TRIAL_ROWS, max(frames.shape[1] - 1, steps))
        batch = protocols.Batch(frames, zeros.long(), zeros, terminated=zeros != 0, mask=zeros == 0)
        return protocols.Trace(perception.prepare(frames), *traced), batch

    @contextmanager
    def _trial(self, name: str, kind: Any, **known: Any) -> Iterator[Any]:
        key = ("agent", name)
        try:
            block, self.written[name] = build_block(
                self.recipe, key, self.specs.get(name), kind, **known
            )
        except Misfit as error:
            raise RecipeError(f"{error} (it would follow {self.before})") from error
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
