from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from structrl.agents.agent import Agent
from structrl.agents.objectives import frames_read, steps_traced
from structrl.errors import UserError, require_at_least, require_positive
from structrl.protocols import Batch, Report, Trace


class Learner(ABC):
    """What both learners share: the optimiser, and the agent's objectives."""

    agent: Agent
    target: Agent | None = None
    burn_in = 0
    """The steps at a window's start that only refresh the memory."""

    def __init__(
        self,
        agent: Agent,
        weight: float,
        ramp_updates: int,
        learning_rate: float,
        beta2: float,
        weight_decay: float,
        decoupled_decay: bool,
        max_gradient_norm: float,
    ) -> None:
        require_at_least(0, weight=weight, ramp_updates=ramp_updates, weight_decay=weight_decay)
        require_positive(learning_rate=learning_rate, max_gradient_norm=max_gradient_norm)
        if not 0 <= beta2 < 1:
            raise UserError(f"beta2 must be at least 0 and below 1, not {beta2}")
        self.agent = agent
        self.max_gradient_norm = max_gradient_norm
        self.parameters = list(agent.parameters())
        adam = torch.optim.AdamW if decoupled_decay else torch.optim.Adam
        self.optimizer = adam(
            self.parameters, learning_rate, (0.9, beta2), weight_decay=weight_decay, fused=True
        )
        self.updates = 0
        self.weight, self.ramp_updates = weight, ramp_updates
        self.length = max(map(steps_traced, agent.objectives.values()), default=1)
        """The steps after the burn-in that are traced."""
        self._objective_frames = max(map(frames_read, agent.objectives.values()), default=1)

    @property
    @abstractmethod
    def window(self) -> int:
        """The T of a batch that holds every target in full."""

    @property
    def frames(self) -> int:
        """How many of such a window's observations are read."""
        return self.window + 1

    @abstractmethod
    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Learn from a batch. Return each loss, their sum `loss`, and each window's `error[B]`."""

    def state_dict(self) -> dict[str, Any]:
        """The agent, the target network, the optimiser and the count of updates."""
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return parts | {"updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.updates = state["updates"]

    def _parts(self) -> dict[str, Any]:
        target = {} if self.target is None else {"target": self.target}
        return {"agent": self.agent, "optimizer": self.optimizer, **target}

    def _require_window(self, batch: Batch) -> None:
        if batch.action.shape[1] < self.window or batch.observation.shape[1] < self.frames:
            raise UserError(
                f"a window must hold {self.window} steps and {self.frames} observations, not "
                f"{batch.action.shape[1]} and {batch.observation.shape[1]}. Pad it, and mask that"
            )

    def _weights(self, batch: Batch) -> Tensor:
        """The weight `[B]` of each window in the learner's own losses."""
        left = max(1 - self.updates / self.ramp_updates, 0) if self.ramp_updates else 0
        weight = torch.ones_like(batch.reward[:, 0]) if batch.weight is None else batch.weight
        return weight * float(self.weight * 1e-6**left)

    def _objectives(
        self, names: Iterable[str], trace: Trace, batch: Batch
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The losses of the named objectives, and what else they log."""
        losses: dict[str, Tensor] = {}
        logs: dict[str, Tensor] = {}
        for name, objective in self.agent.objectives.items():
            if name in names:
                result = objective(trace, batch)
                loss, logged = result if isinstance(result, Report) else (result, {})
                losses[f"{name}_objective"] = loss
                logs |= {f"{name}_{key}": value.detach() for key, value in logged.items()}
        return losses, logs

    def _descend(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        """Take one step of the optimiser on the sum of `losses`, and return them detached."""
        total = torch.stack(list(losses.values())).sum()
        self.optimizer.zero_grad()
        torch.autograd.backward(total)
        norm = nn.utils.clip_grad_norm_(self.parameters, self.max_gradient_norm, foreach=True)
        if not (total + norm).isfinite():
            suspects = losses | {"loss": total, f"the gradient of {' + '.join(losses)}": norm}
            name = next((name for name, x in suspects.items() if not x.isfinite()), "loss")
            raise UserError(f"{name} is {suspects[name].item()}, so the update was not taken")
        self.optimizer.step()
        return {name: loss.detach() for name, loss in losses.items()}


def with_total(losses: dict[str, Tensor]) -> dict[str, Tensor]:
    return losses | {"loss": torch.stack(list(losses.values())).sum()}
