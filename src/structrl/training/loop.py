from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from structrl.agents import MuZeroLearner
from structrl.agents.planning import mode
from structrl.envs.task import Envs
from structrl.replay import PrioritizedReplay, Step
from structrl.training.episodes import Episode, Playthrough, mean_return, success_rate
from structrl.training.settings import Settings


class Trainer:
    """Act, store and learn. Call `advance` until `step` reaches `settings.steps`."""

    def __init__(
        self, learner: MuZeroLearner, replay: PrioritizedReplay, envs: Envs, settings: Settings
    ) -> None:
        _keep_freed_memory()
        self.learner = learner
        self.replay = replay
        self.settings = settings
        self.step = 0
        self._rng = np.random.default_rng([settings.seed, 1])
        self._generator = torch.Generator().manual_seed(int(self._rng.integers(2**62)))
        # Sub-environments count up from this seed, so those of runs 0 and 1 must start far apart.
        self._game = Playthrough(envs, seed=int(self._rng.integers(2**31)))
        self._peak_rates = [group["lr"] for group in learner.optimizer.param_groups]
        self._episodes: list[Episode] = []
        self._losses: dict[str, list[Tensor]] = defaultdict(list)

    def advance(self) -> None:
        """Step every environment once, then take the updates that are due."""
        self._act()
        if self.replay.ready:
            self._learn()

    def metrics(self) -> dict[str, float | None]:
        """The counters, and the means of what has happened since the last call."""
        losses = {name: torch.stack(seen).mean().item() for name, seen in self._losses.items()}
        episodes, self._episodes = self._episodes, []
        self._losses.clear()
        return {
            "step": self.step,
            "updates": self.learner.updates,
            "episodes": len(episodes),
            "return": mean_return(episodes) if episodes else None,
            "success_rate": success_rate(episodes),
            **losses,
        }

    def _act(self) -> None:
        game = self._game
        observation, acted = game.observation, game.playing
        plan = self.learner.agent.plan(observation, self._generator, explore=True)
        action, policy, value, _ = (part.numpy(force=True) for part in plan)
        at_random = self._rng.random(len(action)) < self.settings.epsilon(self.step)
        action = np.where(at_random, self._rng.integers(policy.shape[1], size=len(action)), action)
        # An environment may draw its next observation over this one.
        observation = observation.copy()
        reward, terminated, finished = game.step(action)
        self.replay.add(Step(observation, action, reward, terminated, acted, policy, value))
        self.step += int(acted.sum())
        self._episodes += finished

    def _learn(self) -> None:
        factor = self.settings.learning_rate_factor(self.step)
        for group, peak in zip(self.learner.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor
        with mode(self.learner.agent, training=True):
            for _ in range(self.settings.updates_due(self.step) - self.learner.updates):
                batch, windows = self.replay.sample(self.settings.batch_size)
                metrics = self.learner.update(batch)
                self.replay.prioritize(windows, metrics.pop("error").numpy(force=True))
                for name, loss in metrics.items():
                    self._losses[name].append(loss)


def _keep_freed_memory() -> None:
    """Stop glibc from handing each batch's memory back to the system, only to fault it in again.

    Freeing one large block raises its thresholds for that: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
