from collections import defaultdict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from structrl.agents import Learner
from structrl.agents.agent import mode
from structrl.envs.task import Envs
from structrl.protocols import Bonus, Carry
from structrl.replay import PrioritizedReplay, Step
from structrl.training.episodes import Episode, Playthrough, mean_return, success_rate
from structrl.training.settings import Settings


class Trainer:
    """Act, store and learn. Call `advance` until `step` reaches `settings.steps`."""

    def __init__(
        self,
        learner: Learner,
        replay: PrioritizedReplay,
        envs: Envs,
        settings: Settings,
        bonus: Bonus | None = None,
    ) -> None:
        _keep_freed_memory()
        self.learner = learner
        self.replay = replay
        self.settings = settings
        self.bonus = bonus
        self.step = 0
        self._rng = np.random.default_rng([settings.seed, 1])
        self._generator = torch.Generator().manual_seed(int(self._rng.integers(2**62)))
        self._carry: Carry | None = None
        self._episode_ids = np.arange(envs.num_envs)
        self._begin(envs)
        self._peak_rates = [group["lr"] for group in learner.optimizer.param_groups]
        self._episodes: list[Episode] = []
        self._losses: dict[str, list[Tensor]] = defaultdict(list)

    def advance(self) -> None:
        """Step every environment once, then take the updates that are due."""
        self._act()
        if self.replay.ready and self.settings.updates_due(self.step) > self.learner.updates:
            self._learn()

    def switch(self, envs: Envs) -> None:
        """Go on in other environments. Episodes under way are cut short, as by a time limit."""
        self._game.playing[:] = False
        self._act()
        self.close()
        self._begin(envs)

    def close(self) -> None:
        self._game.envs.close()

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

    def _begin(self, envs: Envs) -> None:
        # Sub-environments count up from this seed, so those of runs 0 and 1 must start far apart.
        self._game = Playthrough(envs, seed=int(self._rng.integers(2**31)))
        self._bonus_on_arrival()

    def _act(self) -> None:
        game = self._game
        # An environment may draw its next observation over this one.
        observation, acted, steps = game.observation.copy(), game.playing, game.steps
        self._episode_ids += game.first * len(steps)
        plan, self._carry = self.learner.agent.decide(
            observation,
            game.reward,
            game.first,
            self._carry,
            explore=True,
            epsilon=self.settings.epsilon(self.step),
            generator=self._generator,
        )
        action, policy, value, _ = (part.numpy(force=True) for part in plan)
        terminated, finished = game.step(action)
        experience = observation, action, game.reward, terminated, acted, policy, value
        step = Step(*experience, steps, self._episode_ids, self._bonus_on_arrival())
        self.replay.add(step, self._carry and self._carry.memory)
        self.step += int(acted.sum())
        self._episodes += [episode for episode in finished if acted[episode.env]]

    def _bonus_on_arrival(self) -> NDArray[np.float32]:
        game = self._game
        if self.bonus is None or not self.settings.bonus_factor(self.step):
            return np.zeros_like(game.reward)
        bonus = self.bonus(torch.tensor(game.observation), torch.from_numpy(game.first))
        return np.asarray(bonus.numpy(force=True), np.float32)

    def _learn(self) -> None:
        factor = self.settings.learning_rate_factor(self.step)
        for group, peak in zip(self.learner.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor
        with mode(self.learner.agent, training=True):
            for _ in range(self.settings.updates_due(self.step) - self.learner.updates):
                batch, windows = self.replay.sample(self.settings.batch_size)
                if batch.bonus is not None:
                    batch.bonus.mul_(self.settings.bonus_factor(self.step))
                metrics = self.learner.update(batch)
                self.replay.prioritize(windows, metrics.pop("error").numpy(force=True))
                for name, loss in metrics.items():
                    self._losses[name].append(loss)


def _keep_freed_memory() -> None:
    """Stop glibc from handing each batch's memory back to the system, only to fault it in again.

    Freeing one large block raises its thresholds for that: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
