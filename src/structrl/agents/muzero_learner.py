from copy import deepcopy
from typing import Literal

import torch
from torch import Tensor, nn

from structrl.agents.objectives import frames_read
from structrl.agents.planning import PlanningAgent, mode
from structrl.agents.targets import unroll_targets
from structrl.errors import UserError, require_at_least, require_fraction, require_positive
from structrl.protocols import Batch, Simulator, Targets


class MuZeroLearner:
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
        learning_rate: Adam's.
        beta2: The decay of Adam's mean squared gradient.
        weight_decay: Its strength.
        decoupled_decay: Decay the weights as AdamW does, and not through the loss.
        max_gradient_norm: Larger gradients are scaled down to this.
        clip_rewards: Learn from rewards clipped to [−1, 1].
    """

    def __init__(
        self,
        agent: PlanningAgent,
        discount: float = 0.99,
        unroll: int = 5,
        n_step: int = 5,
        bootstrap: Literal["target", "search"] = "target",
        target_every: int = 100,
        weight: float = 1.0,
        learning_rate: float = 1e-3,
        beta2: float = 0.999,
        weight_decay: float = 1e-4,
        decoupled_decay: bool = True,
        max_gradient_norm: float = 10.0,
        clip_rewards: bool = False,
    ) -> None:
        require_fraction(discount=discount)
        require_at_least(0, unroll=unroll, weight=weight, weight_decay=weight_decay)
        require_at_least(1, n_step=n_step, target_every=target_every)
        require_positive(learning_rate=learning_rate, max_gradient_norm=max_gradient_norm)
        if unroll == 0 and isinstance(agent.simulator, Simulator):
            raise UserError("unroll must be at least 1, or the dynamics would never be trained")
        if not 0 <= beta2 < 1:
            raise UserError(f"beta2 must be at least 0 and below 1, not {beta2}")
        if bootstrap not in ("target", "search"):
            raise UserError(f"bootstrap must be 'target' or 'search', not {bootstrap!r}")
        self.agent = agent
        self.target = deepcopy(agent).eval() if bootstrap == "target" else None
        self.discount = discount
        self.unroll = unroll
        self.n_step = n_step
        self.target_every = target_every
        self.weight = weight
        self.max_gradient_norm = max_gradient_norm
        self.clip_rewards = clip_rewards
        self.parameters = list(agent.parameters())
        adam = torch.optim.AdamW if decoupled_decay else torch.optim.Adam
        self.optimizer = adam(
            self.parameters, learning_rate, (0.9, beta2), weight_decay=weight_decay, fused=True
        )
        self.updates = 0
        self._objective_frames = max(map(frames_read, agent.objectives.values()), default=1)

    @property
    def window(self) -> int:
        """The T of a batch that holds every target in full."""
        return max(self.unroll + self.n_step, self._objective_frames - 1)

    @property
    def frames(self) -> int:
        """How many of such a window's observations are read."""
        return self._objective_frames if self.target is None else self.window + 1

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Take one step. Return each loss, their sum `loss`, and each window's `error[B]`."""
        batch = _cast(batch, self.agent.device)
        targets = self._targets(batch)
        with mode(self.agent, training=True):
            percept = self.agent.perception(batch.observation[:, 0])
            fit = self.agent.simulator.fit(self.agent.simulator.represent(percept.state), targets)
            weight = self.weight if batch.weight is None else self.weight * batch.weight
            losses = {f"{name}_loss": (weight * loss).mean() for name, loss in fit.losses.items()}
            for name, objective in self.agent.objectives.items():
                losses[f"{name}_objective"] = objective(percept, batch)
        losses["loss"] = torch.stack(list(losses.values())).sum()
        if not losses["loss"].isfinite():
            name = next(name for name, loss in losses.items() if not loss.isfinite())
            raise UserError(f"{name} is {losses[name].item()}, so the update was not taken")

        self.optimizer.zero_grad()
        torch.autograd.backward(losses["loss"])
        nn.utils.clip_grad_norm_(self.parameters, self.max_gradient_norm, foreach=True)
        self.optimizer.step()
        self.updates += 1
        if self.target is not None and self.updates % self.target_every == 0:
            self.target.load_state_dict(self.agent.state_dict())
        return {name: loss.detach() for name, loss in losses.items()} | {"error": fit.error}

    @torch.no_grad()
    def _targets(self, batch: Batch) -> Targets:
        if (policy := batch.policy) is None:
            raise UserError("MuZeroLearner needs batch.policy: the search's policy at each step")
        if batch.action.shape[1] < self.window or batch.observation.shape[1] < self.frames:
            raise UserError(
                f"a window must hold {self.window} steps and {self.frames} observations, not "
                f"{batch.action.shape[1]} and {batch.observation.shape[1]}. Pad it, and mask that"
            )
        if self.clip_rewards:
            batch = batch._replace(reward=batch.reward.clamp(-1, 1))
        value_t = self._bootstrap_values(batch)
        return unroll_targets(batch, policy, value_t, self.discount, self.unroll, self.n_step)

    def _bootstrap_values(self, batch: Batch) -> Tensor:
        """The value `[B,T]` of what each step leads to, wherever a target bootstraps from it."""
        if self.target is None:
            if batch.value is None:
                raise UserError("bootstrap='search' needs batch.value: the search's root values")
            return batch.value[:, 1:]
        step = torch.arange(batch.mask.shape[1], device=batch.mask.device)
        last = step == batch.mask.sum(dim=1, keepdim=True) - 1
        needed = batch.mask & ~batch.terminated & (last | (step >= self.n_step - 1))
        rows, steps = needed[:, : self.window].nonzero(as_tuple=True)
        value_t = torch.zeros_like(batch.reward)
        if len(rows):
            state = self.target(batch.observation[rows, steps + 1])
            value_t[rows, steps] = self.target.simulator.predict(state).value
        return value_t


def _cast(batch: Batch, device: torch.device) -> Batch:
    """Accept a buffer's own dtypes: `~` on a flag stored as a number would give nonsense."""
    dtypes = {
        "observation": None,
        "action": torch.long,
        "terminated": torch.bool,
        "mask": torch.bool,
    }
    return Batch._make(
        None if part is None else part.to(device, dtypes.get(name, torch.float))
        for name, part in batch._asdict().items()
    )
