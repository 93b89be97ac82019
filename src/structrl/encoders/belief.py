"""Beliefs. A sequence gives the same latents at once as in pieces that hand the carry on."""

from contextlib import nullcontext
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from structrl.devices import full_precision, has_bfloat16, is_recording
from structrl.errors import require_at_least, require_shape


class RecurrentBelief(nn.Module):
    """Summarise each episode's history so far.

    Args:
        input_dim: The width of each step's input.
        dim: The latent's width.
        norm: Batch-normalise the inputs, since at first a filter's output barely varies.
    """

    network: ClassVar[type[nn.LSTM | nn.GRU]]
    parts: ClassVar[int]

    def __init__(self, input_dim: int, dim: int = 128, norm: bool = False) -> None:
        super().__init__()
        require_at_least(1, input_dim=input_dim, dim=dim)
        self.norm = nn.BatchNorm1d(input_dim) if norm else nn.Identity()
        self.rnn = self.network(input_dim, dim, batch_first=True)

    def forward(
        self, inputs: Tensor, first: Tensor, carry: tuple[Tensor, ...] | None = None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Map `inputs[batch, time, input_dim]` to `latent[batch, time, dim]` and the next carry.

        The memory is cleared before each step at which `first[batch, time]` is true. It may stay on
        the CPU, which spares a wait for the GPU.
        """
        require_shape("first", first.shape, inputs.shape[:2])
        inputs = self.norm(inputs.flatten(0, 1)).view_as(inputs)
        # Under autocast the fused LSTM fails on a CPU that lacks bfloat16, and is float16 on a GPU.
        casts = inputs.is_cpu and torch.is_autocast_enabled("cpu") and has_bfloat16(inputs.device)
        inputs = inputs if casts else inputs.to(next(self.rnn.parameters()).dtype)
        carry = carry or (inputs.new_zeros(len(inputs), self.rnn.hidden_size),) * self.parts
        cuts = _cuts(first)
        first, latents = first.to(inputs.device, torch.bool), []
        for start, stop in pairwise([0, *cuts, inputs.shape[1]]):
            kept = tuple(
                x.to(inputs.dtype).masked_fill(first[:, start, None], 0)[None] for x in carry
            )
            with nullcontext() if casts else full_precision(inputs):
                latent, memory = self.rnn(
                    inputs[:, start:stop], kept if self.parts > 1 else kept[0]
                )
            carry = tuple(part.view(len(inputs), -1) for part in memory)
            latents.append(latent)
        # The network lays time out first, and a linear layer is slow on such strides.
        return torch.cat(latents, dim=1) if cuts else latents[0].contiguous(), carry


def _cuts(first: Tensor) -> list[int]:
    """The steps at which a fused network must stop, since it cannot clear a row midway."""
    if first.shape[1] == 1 or is_recording(first):
        return list(range(1, first.shape[1]))
    return (first[:, 1:].any(dim=0).nonzero()[:, 0] + 1).tolist()


class BeliefLSTM(RecurrentBelief):
    """A `RecurrentBelief` whose carry is an LSTM's output and cell, each `[batch, dim]`.

    Examples:
        >>> belief, first = BeliefLSTM(16, dim=8), torch.arange(5).expand(2, -1) == 0
        >>> latent, carry = belief(torch.randn(2, 5, 16), first)
        >>> latent.shape
        torch.Size([2, 5, 8])
    """

    network, parts = nn.LSTM, 2


class BeliefGRU(RecurrentBelief):
    """A `RecurrentBelief` whose carry holds only a GRU's output `[batch, dim]`.

    Examples:
        >>> belief, first = BeliefGRU(16, dim=8), torch.arange(5).expand(2, -1) == 0
        >>> latent, carry = belief(torch.randn(2, 5, 16), first)
        >>> latent.shape
        torch.Size([2, 5, 8])
    """

    network, parts = nn.GRU, 1


class Memoryless(nn.Module):
    """A belief in the present step alone: the control that shows whether memory matters.

    Examples:
        >>> belief, first = Memoryless(16, dim=8), torch.arange(5).expand(2, -1) == 0
        >>> latent, carry = belief(torch.randn(2, 5, 16), first)
        >>> latent.shape
        torch.Size([2, 5, 8])
    """

    def __init__(self, input_dim: int, dim: int = 128) -> None:
        super().__init__()
        require_at_least(1, input_dim=input_dim, dim=dim)
        self.project = nn.Linear(input_dim, dim)

    def forward(
        self, inputs: Tensor, first: Tensor, carry: tuple[()] | None = None
    ) -> tuple[Tensor, tuple[()]]:
        """Map `inputs[batch, time, input_dim]` to `latent[batch, time, dim]` and an empty carry."""
        return self.project(inputs).tanh(), ()
