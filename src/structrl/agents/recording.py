"""Replaying a learner's updates as a CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from structrl.agents.batches import flatten, unflatten
from structrl.devices import record
from structrl.protocols import Batch

# These let the libraries set up and the optimiser make its state, which no graph can hold.
_PLAIN_CALLS = 2
_KNOWN_PACKAGES = {"einops", "structrl", "torch", "torch_geometric"}


def can_record(agent: nn.Module) -> bool:
    """A block from elsewhere may count or draw in Python, which a replay would skip."""
    packages = {type(module).__module__.partition(".")[0] for module in agent.modules()}
    return packages <= _KNOWN_PACKAGES and next(agent.parameters()).is_cuda


class Recording:
    """Calls `learn`, and from the third batch of one layout on, replays a graph of it."""

    def __init__(
        self, learn: Callable[[Batch], dict[str, Tensor]], optimizer: torch.optim.Optimizer
    ) -> None:
        self._learn, self._optimizer = learn, optimizer
        self._layout: Any = None
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        parts = flatten(batch)
        layout = [x is None for x in batch], [(part.shape, part.dtype) for part in parts]
        if layout != self._layout:
            self._layout, self._calls, self.graph = layout, 0, None
        self._calls += 1
        with torch.cuda.device(batch.reward.device):
            if self._calls == _PLAIN_CALLS + 1:
                self._record(batch)
            if self.graph is None:
                return self._learn(batch)
            torch._foreach_copy_(self._inputs, parts)
            for rate, group in zip(self._rates, self._optimizer.param_groups, strict=True):
                rate.fill_(group["lr"])
            self.graph.replay()
        return self._outputs

    def _record(self, batch: Batch) -> None:
        groups = self._optimizer.param_groups
        self._inputs = [part.clone() for part in flatten(batch)]
        self._rates = [batch.reward.new_zeros(()) for _ in groups]
        self._outputs: dict[str, Tensor] = {}
        inputs = unflatten(batch, self._inputs)
        self._optimizer.param_groups = [
            group | {"lr": rate, "capturable": True}
            for group, rate in zip(groups, self._rates, strict=True)
        ]
        try:
            self.graph = record(lambda: self._outputs.update(self._learn(inputs)))
        finally:
            self._optimizer.param_groups = groups
