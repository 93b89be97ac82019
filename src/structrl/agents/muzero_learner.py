from copy import deepcopy
from typing import Literal

import torch
from torch import Tensor

from structrl.agents.batches import shaped_reward
from structrl.agents.learner import Learner, with_total
from structrl.agents.planning import PlanningAgent
from structrl.agents.targets import unroll_targets
from structrl.errors import UserError, require_at_least, require_fraction
from structrl.legal import mask_illegal
from structrl.protocols import Batch, Simulator, Targets, Trace


class MuZeroLearner(Learner):
    """Fit a planning agent to its own experience, along with its objectives.

    Args:
        agent: Updated in place. Move it to its device first.
        discount: γ. Give the simulator the same one.
        unroll: Steps to imagine from each window's first observation.
        n_step: Rewards in a value target, before it bootstraps.
        bootstrap: Bootstrap from a target network, or from `Batch.value`. The latter perceives
            one observation of each window and not all, but goes stale in a large replay.
        target_every: Updates between copies of the agent to the target network, if there is one.
        weight: The weight of the simulator's losses: the paper's β.
        ramp_updates: Updates over which that weight grows, from a millionth of itself. This
            lets slots bind to objects before the simulator's far larger gradients pull at them.
        learning_rate: Adam's.
        beta2: The decay of Adam's mean squared gradient.
        weight_decay: Its strength.
        decoupled_decay: Decay the weights as AdamW does, and not through the loss.
        max_gradient_norm: Larger gradients are scaled down to this.
        clip_rewards: Learn from rewards clipped to [−1, 1].
        bfloat16: Compute the networks in it, where that is faster. Weights stay float32.

    Examples:
        >>> perception = Perception(MLPEncoder(shape=(4,), dim=16))
        >>> agent = PlanningAgent(perception, MuZeroSimulator((1, 16), actions=2), MCTS(10))
        >>> learner = MuZeroLearner(agent)
        >>> ones = torch.ones(8, learner.window)
        >>> batch = Batch(torch.randn(8, learner.frames, 4), ones, ones, 0 * ones, mask=ones)
        >>> policy = torch.full((8, learner.window, 2), 0.5)
        >>> learner.update(batch._replace(policy=policy))["error"].shape
        torch.Size([8])
    """

    agent: PlanningAgent
    target: PlanningAgent | None

    def __init__(
        self,
        agent: PlanningAgent,
        discount: float = 0.99,
        unroll: int = 5,
        n_step: int = 5,
        bootstrap: Literal["target", "search"] = "target",
        target_every: int = 100,
        weight: float = 1.0,
        ramp_updates: int = 0,
        learning_rate: float = 1e-3,
        beta2: float = 0.999,
        weight_decay: float = 1e-4,
        decoupled_decay: bool = True,
        max_gradient_norm: float = 10.0,
        clip_rewards: bool = False,
        bfloat16: bool = False,
    ) -> None:
        if not isinstance(agent, PlanningAgent):
            raise UserError("MuZeroLearner needs an agent with a simulator. Try R2D2Learner")
        super().__init__(
            agent,
            weight,
            ramp_updates,
            learning_rate,
            beta2,
            weight_decay,
            decoupled_decay,
            max_gradient_norm,
            bfloat16,
        )
        require_fraction(discount=discount)
        require_at_least(0, unroll=unroll)
        require_at_least(1, n_step=n_step, target_every=target_every)
        if unroll == 0 and isinstance(agent.simulator, Simulator):
            raise UserError("unroll must be at least 1, or the dynamics would never be trained")
        if bootstrap not in ("target", "search"):
            raise UserError(f"bootstrap must be 'target' or 'search', not {bootstrap!r}")
        self.target = deepcopy(agent).eval() if bootstrap == "target" else None
        self.discount = discount
        self.unroll = unroll
        self.n_step = n_step
        self.target_every = target_every
        self.clip_rewards = clip_rewards
        self._traced_frames = self.length + self._objective_frames - 1

    @property
    def window(self) -> int:
        return max(self.unroll + self.n_step, self.length, self._traced_frames - 1)

    @property
    def frames(self) -> int:
        return self._traced_frames if self.target is None else self.window + 1

    def update(self, batch: Batch) -> dict[str, Tensor]:
        metrics = super().update(batch)
        if self.target is not None and self.updates % self.target_every == 0:
            self.target.load_state_dict(self.agent.state_dict())
        return metrics

    def _learn(self, batch: Batch) -> dict[str, Tensor]:
        with self._precision():
            targets = self._targets(batch)
            observation = self.agent.perception.prepare(batch.observation[:, : self._traced_frames])
            percept = self.agent.perception(observation[:, : self.length].flatten(0, 1))
            states = self.agent.simulator.represent(percept.state)
            slots, states = (x.unflatten(0, (-1, self.length)) for x in (percept.slots, states))
            fit = self.agent.simulator.fit(states[:, 0], targets)
            trace = Trace(observation, slots, states.flatten(2))
            extra, logs = self._objectives(self.agent.objectives.keys(), trace, batch)
        losses = {f"{name}_loss": self._weighted(x, batch).mean() for name, x in fit.losses.items()}
        return with_total(self._descend(losses | extra)) | logs | {"error": fit.error}

    @torch.no_grad()
    def _targets(self, batch: Batch) -> Targets:
        if (policy := batch.policy) is None:
            raise UserError("MuZeroLearner needs batch.policy: the search's policy at each step")
        reward = shaped_reward(batch)
        batch = batch._replace(reward=reward.clamp(-1, 1) if self.clip_rewards else reward)
        value_t = self._bootstrap_values(batch)
        return unroll_targets(batch, policy, value_t, self.discount, self.unroll, self.n_step)

    def _bootstrap_values(self, batch: Batch) -> Tensor:
        """The value `[B,T]` of what each step leads to, wherever a target bootstraps from it."""
        if self.target is None:
            if batch.value is None:
                raise UserError("bootstrap='search' needs batch.value: the search's root values")
            return batch.value[:, 1:]
        rows = torch.arange(len(batch.mask), device=batch.mask.device)[:, None]
        full = torch.arange(self.unroll + 1, device=rows.device) + self.n_step
        reached = full.minimum(batch.mask.sum(dim=1, keepdim=True)).clamp(min=1)
        state = self.target(batch.observation[rows, reached].flatten(0, 1))
        logits, value = self.target.simulator.predict(state)
        if batch.legal is not None and not isinstance(self.target.simulator, Simulator):
            value = mask_illegal(logits, batch.legal[rows, reached].flatten(0, 1)).amax(dim=1)
        return torch.zeros_like(batch.reward).scatter(
            1, reached - 1, value.float().view_as(reached)
        )
