from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from structrl.agents import Learner
from structrl.agents.agent import Decision, mode
from structrl.devices import transfer
from structrl.envs.task import Envs
from structrl.protocols import Bonus, Carry
from structrl.replay import PrioritizedReplay, Step
from structrl.states import rebuild, tensors
from structrl.training import generators
from structrl.training.episodes import Playthrough
from structrl.training.settings import Settings
from structrl.training.tally import Tally


class Trainer:
    """Act, store and learn. Call `advance` until `step` reaches `settings.steps`."""

    def __init__(
        self,
        learner: Learner,
        replay: PrioritizedReplay,
        envs: Envs,
        settings: Settings,
        bonus: Bonus | None = None,
        scale_rewards: bool = False,
    ) -> None:
        _keep_freed_memory()
        self.learner, self.agent = learner, learner.agent
        learner.use_cuda_graph()
        self.replay = replay
        self.settings = settings
        self.bonus = bonus
        self.scale_rewards = scale_rewards
        self.step = 0
        self._rng = np.random.default_rng([settings.seed, 1])
        self._generator = torch.Generator().manual_seed(int(self._rng.integers(2**62)))
        self._carry: Carry | None = None
        self._episode_ids = np.arange(envs.num_envs)
        self._returns, self._largest_return = np.zeros(envs.num_envs), 0.0
        self._peak_rates = [group["lr"] for group in learner.optimizer.param_groups]
        self._tally = Tally()
        self._begin(envs)
        self._reserve_replay()

    def advance(self) -> None:
        """Step every environment once, then take the updates that are due."""
        self._act()
        if self.replay.ready and self.settings.updates_due(self.step) > self.learner.updates:
            self._learn()

    def switch(self, envs: Envs) -> None:
        """Go on in other environments. Episodes under way are cut short, as by a time limit."""
        self._cut_short()
        self.close()
        self._begin(envs)

    def close(self) -> None:
        self._game.envs.close()

    def metrics(self) -> dict[str, float | None]:
        """The counters, and the means of what has happened since the last call."""
        tally, self._tally = self._tally, Tally()
        return {"step": self.step, "updates": self.learner.updates, **tally.means()}

    def state_dict(self) -> dict[str, Any]:
        """All that the run's future depends on, but for the replay's rows."""
        bonus: Any = self.bonus
        return {
            "step": self.step,
            "learner": self.learner.state_dict(),
            "replay": self.replay.state_dict(),
            "bonus": bonus and bonus.state_dict(),
            "game": self._game.state_dict(),
            "tally": self._tally.state_dict(),
            "carry": self._carry and [*tensors(self._carry.memory), self._carry.action],
            "episode_ids": self._episode_ids,
            "returns": [self._returns, self._largest_return],
            "generators": [self._rng.bit_generator.state, self._generator.get_state()],
            "global_generators": generators.capture(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Return whether the episodes under way go on. If they cannot, new ones start."""
        self.step = state["step"]
        self.learner.load_state_dict(state["learner"])
        self.replay.load_state_dict(state["replay"])
        if isinstance(self.bonus, torch.nn.Module):
            self.bonus.load_state_dict(state["bonus"])
        self._tally.load_state_dict(state["tally"])
        if state["carry"] and self._trial.carry:
            *memory, action = (part.to(self.agent.device) for part in state["carry"])
            self._carry = Carry(rebuild(self._trial.carry.memory, memory), action)
        self._episode_ids = state["episode_ids"].numpy()
        self._returns, self._largest_return = state["returns"][0].numpy(), state["returns"][1]
        self._rng.bit_generator.state = state["generators"][0]
        self._generator.set_state(state["generators"][1])
        restored = self._game.load_state_dict(state["game"])
        self._observation = state["game"]["observation"].numpy()
        generators.restore(state["global_generators"])
        if not restored:
            self._cut_short()
            self._begin(self._game.envs)
        return restored

    def _begin(self, envs: Envs) -> None:
        # Sub-environments count up from this seed, so those of runs 0 and 1 must start far apart.
        self._game = Playthrough(envs, seed=int(self._rng.integers(2**31)))
        self._arrive()

    def _reserve_replay(self) -> None:
        """Size the replay by a trial step, so that one too large is refused before any work."""
        with generators.seeded(0):
            self._trial: Decision = self.agent.decide(self._observation)
        memory = self._trial.carry and self._trial.carry.memory
        self.replay.reserve(self._row(self._trial), memory)

    def _act(self) -> None:
        game, decision = self._game, self._decide()
        row = self._row(decision)
        terminated, finished = game.step(row.action + game.spaces.first_action)
        self._store(row._replace(reward=game.reward, terminated=terminated, bonus=self._arrive()))
        self.step += int(row.acted.sum())
        self._tally.episodes += finished
        if self.scale_rewards:
            self._follow_returns()

    def _cut_short(self) -> None:
        self._game.playing[:] = False
        self._store(self._row(self._decide()))

    def _decide(self) -> Decision:
        game = self._game
        self._episode_ids += game.first * len(game.steps)
        decision = self.agent.decide(
            self._observation,
            game.reward,
            game.first,
            self._carry,
            legal=game.legal,
            explore=True,
            epsilon=self.settings.epsilon(self.step),
            generator=self._generator,
        )
        self._carry = decision.carry
        return decision

    def _row(self, decision: Decision) -> Step:
        """The step as it stands before the environments answer."""
        game, nothing = self._game, np.zeros_like(self._game.reward)
        action, policy, value, _ = map(Tensor.numpy, transfer(decision.plan, torch.device("cpu")))
        experience = self._observation, action, nothing, nothing != 0, game.playing, policy, value
        return Step(*experience, game.steps, self._episode_ids, nothing, game.legal)

    def _store(self, row: Step) -> None:
        self.replay.add(row, self._carry and self._carry.memory)

    def _arrive(self) -> NDArray[np.float32]:
        """Take in the new observation, and return its exploration bonus."""
        game = self._game
        self._observation = game.packed()
        if self.bonus is None or not self.settings.bonus_factor(self.step):
            return np.zeros_like(game.reward)
        bonus = self.bonus(torch.tensor(self._observation), torch.from_numpy(game.first))
        return np.asarray(bonus.numpy(force=True), np.float32)

    def _follow_returns(self) -> None:
        """Keep the agent's unit of reward at the largest discounted sum of rewards yet."""
        game = self._game
        self._returns = (self.settings.discount * self._returns + game.reward) * ~game.first
        if (largest := float(np.abs(self._returns).max())) > self._largest_return:
            self._largest_return = largest
            self.agent.reward_scale.fill_(largest)

    def _learn(self) -> None:
        factor = self.settings.learning_rate_factor(self.step)
        for group, peak in zip(self.learner.optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor
        with mode(self.agent, training=True):
            for _ in range(self.settings.updates_due(self.step) - self.learner.updates):
                batch, windows = self.replay.sample(self.settings.batch_size)
                if batch.bonus is not None:
                    batch.bonus.mul_(self.settings.bonus_factor(self.step))
                metrics = self.learner.update(batch)
                self.replay.prioritize(windows, metrics.pop("error").numpy(force=True))
                self._tally.add_losses(metrics)


def _keep_freed_memory() -> None:
    """Stop glibc from handing each batch's memory back to the system, only to fault it in again.

    Freeing one large block raises its thresholds for that: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
