from math import ceil

import torch
from torch import Tensor, nn

from structrl.encoders.shared_factor import SharedFactor
from structrl.errors import require_at_least, require_positive
from structrl.layers import mlp
from structrl.protocols import Slots

# Each round reads every token twice, so a CPU takes as many rows at a time as its cache holds.
_CACHED_NUMBERS = 2**20


class SlotAttention(nn.Module):
    """Let slots compete for tokens (Locatello et al., Object-Centric Learning with Slot Attention).

    The tokens' order is irrelevant, and permuting the starting slots permutes the result.

    Args:
        dim: The width of tokens and slots.
        slots: How many slots start, unless `initial` is passed.
        iterations: Rounds of competition.
        hidden: The width of the MLP that follows each round.
        sampled: Draw the starting slots from one learned Gaussian, as the paper does, in eval mode
            too. Otherwise each is learned.
        sharpness: Multiplies the scores, which the paper scales by dim^-½ alone.
        anonymous: Let no slot remember which starting slot it was, but only what it gathered. An
            object then looks the same whichever slot has it.

    Examples:
        >>> SlotAttention(dim=16, slots=3)(torch.randn(2, 5, 16)).attention.shape
        torch.Size([2, 3, 5])
    """

    def __init__(
        self,
        dim: int,
        slots: int = 8,
        iterations: int = 3,
        hidden: int = 128,
        sampled: bool = False,
        sharpness: float = 1.0,
        anonymous: bool = False,
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, slots=slots, iterations=iterations, hidden=hidden)
        require_positive(sharpness=sharpness)
        self.iterations, self.anonymous = iterations, anonymous
        self.scale = sharpness * dim**-0.5
        self.start = SampledSlots(slots, dim) if sampled else LearnedSlots(slots, dim)
        self.token_norm = nn.LayerNorm(dim)
        # A bias here would add the same to every slot's score, and so never get a gradient.
        self.query = nn.Sequential(nn.LayerNorm(dim, bias=False), nn.Linear(dim, dim, bias=False))
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)
        self.gru = nn.GRUCell(dim, dim)
        self.refine = nn.Sequential(nn.LayerNorm(dim), *mlp(dim, hidden, dim))

    def forward(self, tokens: Tensor, initial: Tensor | None = None) -> Slots:
        """Group tokens `[batch, tokens, dim]`, from `initial[batch, slots, dim]` if given."""
        start = self.start(len(tokens)) if initial is None else initial
        rows = ceil(_CACHED_NUMBERS / max(tokens.shape[1] * tokens.shape[2], 1))
        if not tokens.is_cpu or len(tokens) <= rows or torch.compiler.is_compiling():
            return self._compete(tokens, start)
        starts = torch.split(start.expand(len(tokens), -1, -1), rows)
        parts = map(self._compete, torch.split(tokens, rows), starts)
        return Slots._make(map(torch.cat, zip(*parts, strict=True)))

    def _compete(self, tokens: Tensor, slots: Tensor) -> Slots:
        normed = SharedFactor(self.token_norm(tokens), slots.shape[-2], 2 * self.iterations)
        for iteration in range(self.iterations):
            # The key and value maps are linear, so they act on the few slots, not the many tokens.
            queries = self.query(slots) @ (self.scale * self.key.weight)
            scores = normed.after(queries.expand(len(tokens), -1, -1), transposed=True)
            attention = scores.softmax(dim=1)
            weights = attention + 1e-8
            updates = self.value(normed.after(weights) / weights.sum(dim=2, keepdim=True))
            if self.anonymous and iteration == 0:
                slots = slots.mean(dim=1, keepdim=True)
            slots = self.gru(updates.flatten(0, 1), slots.expand_as(updates).flatten(0, 1))
            slots = (slots + self.refine(slots)).view_as(updates)
        return Slots(slots, attention)


class LearnedSlots(nn.Module):
    def __init__(self, slots: int, dim: int) -> None:
        super().__init__()
        self.slots = nn.Parameter(torch.randn(1, slots, dim))

    def forward(self, batch: int) -> Tensor:
        """One row serves the whole batch."""
        return self.slots


class SampledSlots(nn.Module):
    def __init__(self, slots: int, dim: int) -> None:
        super().__init__()
        self.slots = slots
        self.mean = nn.Parameter(torch.zeros(dim))
        self.log_std = nn.Parameter(torch.zeros(dim))

    def forward(self, batch: int) -> Tensor:
        mean = self.mean.expand(batch, self.slots, -1)
        return mean + self.log_std.exp() * torch.randn_like(mean)
