from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Literal

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from structrl.envs.rewind import RecordedVectorEnv
from structrl.errors import UserError

type Envs = VectorEnv[Any, Any, Any]
type Split = Literal["train", "test"]

# For a task that sets none, since a greedy agent may go round in a circle. It is Atari's.
TIME_LIMIT = 27_000


@dataclass(frozen=True)
class Task:
    """A Gymnasium environment, which of its levels are for training, and how it changes.

    Args:
        id: A Gymnasium id.
        kwargs: Passed to the environment.
        levels: How many levels to train on, for an environment that takes `levels` and
            `level_seed`. The test draws from all of them.
        changes: Each has `at`, a step or a share of the run below 1, and the kwargs that hold from
            then on.
        scale_rewards: Learn in units of the largest discounted sum of rewards yet, so that the
            task's own units do not matter.
    """

    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    levels: int | None = None
    changes: list[dict[str, Any]] = field(default_factory=list)
    scale_rewards: bool = True

    def __post_init__(self) -> None:
        for kwargs in (self.kwargs, *self.changes):
            if self.levels is not None and kwargs.keys() & {"levels", "level_seed"}:
                raise UserError("kwargs must not choose levels: set task.levels and training.seed")
        for change in self.changes:
            at = change.get("at")
            if not isinstance(at, int | float) or not (0 < at < 1 or (at > 1 and at % 1 == 0)):
                raise UserError(
                    f"changes each need 'at', a share below 1 or a step above it: {change}"
                )

    def scheduled(self, steps: int) -> "Task":
        """Fix each change at a step, for a run of `steps`, and put them in order."""
        changes = [
            change | {"at": max(round(change["at"] * (steps if change["at"] < 1 else 1)), 2)}
            for change in self.changes
        ]
        return replace(self, changes=sorted(changes, key=lambda change: change["at"]))

    def at(self, step: int) -> "Task":
        """A scheduled task as it stands after `step` steps, with no changes to come."""
        kwargs = dict(self.kwargs)
        for change in self.changes:
            if change["at"] <= step:
                kwargs |= {name: value for name, value in change.items() if name != "at"}
        return replace(self, kwargs=kwargs, changes=[])

    def make(self, count: int, split: Split, level_seed: int) -> Envs:
        """Make `count` environments, natively vectorised if that form can save its state."""
        if split not in ("train", "test"):
            raise UserError(f"split must be 'train' or 'test', not {split!r}")
        limited = split == "train" and self.levels is not None
        levels = {"levels": self.levels, "level_seed": level_seed} if limited else {}
        try:
            module, _, name = self.id.rpartition(":")
            if module:
                import_module(module)
            register(name)
            envs = _vectorized(gym.spec(name), count, self.kwargs | levels)
        except (gym.error.Error, AssertionError, ImportError, TypeError, ValueError) as error:
            raise UserError(
                f"cannot make {self.id}: {str(error) or 'it refuses its kwargs'}"
            ) from error
        autoreset = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        if AutoresetMode(autoreset) != AutoresetMode.NEXT_STEP:
            raise UserError(f"{self.id} must reset on the next step, not by {autoreset}")
        return envs


def _vectorized(spec: EnvSpec, count: int, kwargs: dict[str, Any]) -> Envs:
    native: Any = spec.vector_entry_point
    if isinstance(native, str):
        native = load_env_creator(native)
    if spec.entry_point is None or hasattr(native, "state_dict"):
        return gym.make_vec(spec.id, count, "vector_entry_point", None, None, **kwargs)
    limit: dict[str, Any] = {} if spec.max_episode_steps else {"max_episode_steps": TIME_LIMIT}
    return RecordedVectorEnv(lambda: _adapt(gym.make(spec.id, **limit | kwargs)), count)


def register(task_id: str) -> None:
    """Import MiniGrid, which is slow to import, only for an id that may be one of its own."""
    if task_id.lower().startswith(("minigrid", "babyai")):
        import_module("minigrid")


def _adapt(env: gym.Env[Any, Any]) -> Any:
    space = env.observation_space
    mission = space.get("mission") if isinstance(space, gym.spaces.Dict) else None
    if type(mission).__module__.startswith("minigrid."):
        from structrl.envs.minigrid import View

        return View(env)
    return env
