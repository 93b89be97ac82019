from abc import ABC, abstractmethod
from collections.abc import Iterable
from math import isfinite
from typing import Any

import torch
from torch import Tensor, nn

from structrl.agents.agent import Agent, mode
from structrl.agents.batches import cast
from structrl.agents.objectives import frames_read, steps_traced
from structrl.agents.recording import Recording, can_record
from structrl.devices import has_bfloat16, transfer
from structrl.errors import UserError, require_at_least, require_positive
from structrl.protocols import Batch, Report, Trace

_GRADIENT = "the gradient of "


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
        bfloat16: bool,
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
        self.bfloat16 = bfloat16
        self._recording: Recording | None = None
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

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Learn from a batch. Return each loss, their sum `loss`, and each window's `error[B]`.

        The batch goes to the agent's device in one transfer, and these come to the CPU in another.
        """
        self._require_window(batch)
        batch = cast(batch._replace(weight=self._weights(batch)), self.agent.reward_scale)
        with mode(self.agent, training=True):
            found = (self._recording or self._learn)(batch)
        metrics = dict(zip(found, transfer([*found.values()], torch.device("cpu")), strict=True))
        for name, value in metrics.items():
            if name.startswith(_GRADIENT) and not isfinite(value):
                suspects = [*name.removeprefix(_GRADIENT).split(" + "), name]
                name = next(suspect for suspect in suspects if not isfinite(metrics[suspect]))
                raise UserError(f"{name} is {metrics[name].item()}, so its step was not taken")
        self.updates += 1
        return {name: x for name, x in metrics.items() if not name.startswith(_GRADIENT)}

    def use_cuda_graph(self) -> None:
        """On a GPU, record an update and replay it, if all of the agent's blocks are ours.

        No Python runs in a replay: hooks do not, and no setting but the learning rate is read.
        """
        self._recording = Recording(self._learn, self.optimizer) if can_record(self.agent) else None

    def state_dict(self) -> dict[str, Any]:
        """The agent, the target network, the optimiser and the count of updates."""
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return parts | {"updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.updates = state["updates"]
        if self._recording:
            self.use_cuda_graph()

    @abstractmethod
    def _learn(self, batch: Batch) -> dict[str, Tensor]:
        """The device's share of an update. It reads nothing back, so that it can be recorded."""

    @property
    def _halves(self) -> bool:
        return self.bfloat16 and has_bfloat16(self.agent.device)

    def _precision(self) -> torch.autocast:
        # A cached copy of a weight would outlast its update, or lack its gradient.
        return torch.autocast(
            self.agent.device.type, torch.bfloat16, self._halves, cache_enabled=False
        )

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
        weight = torch.ones(len(batch.reward)) if batch.weight is None else batch.weight
        return weight * float(self.weight * 1e-6**left)

    @staticmethod
    def _weighted(loss: Tensor, batch: Batch) -> Tensor:
        """Scale a loss `[B,…]` by the weights that `update` put in the batch."""
        assert batch.weight is not None
        return loss * batch.weight.view(-1, *[1] * (loss.ndim - 1))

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
        """Step on the sum of `losses`, if all is finite. Return them, and the gradient's norm."""
        total = torch.stack(list(losses.values())).sum()
        self.optimizer.zero_grad()
        torch.autograd.backward(total)
        gradients = [weight.grad for weight in self.parameters if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True).float() + 0 * total.detach().float()
        # A fused optimiser reads these two, which a `GradScaler` would set, on the device.
        optimizer: Any = self.optimizer
        optimizer.grad_scale = (norm / self.max_gradient_norm).clamp(min=1)
        optimizer.found_inf = 1 - norm.isfinite().float()
        optimizer.step()
        del optimizer.grad_scale, optimizer.found_inf
        detached = {name: loss.detach() for name, loss in losses.items()}
        return detached | {_GRADIENT + " + ".join(losses): norm}


def with_total(steps: dict[str, Tensor]) -> dict[str, Tensor]:
    """Add the sum of the losses to what `_descend` returned."""
    losses = [loss for name, loss in steps.items() if not name.startswith(_GRADIENT)]
    return steps | {"loss": torch.stack(losses).sum()}
