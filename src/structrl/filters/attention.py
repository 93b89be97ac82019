import torch
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.protocols import Filtered


class PISoftAttention(nn.Module):
    """Summarise a set of slots, whatever their order (Alver & Precup, Algorithm 2).

    The queries come from fixed embeddings, not from the slots: that is what makes the order
    irrelevant.

    Args:
        dim: The width of slots and state.
        queries: The size of the state.

    Examples:
        >>> PISoftAttention(dim=16, queries=4)(torch.randn(2, 5, 16)).state.shape
        torch.Size([2, 4, 16])
    """

    embeddings: Tensor

    def __init__(self, dim: int, queries: int = 8) -> None:
        super().__init__()
        require_at_least(1, dim=dim, queries=queries)
        self.register_buffer("embeddings", torch.randn(queries, dim))
        self.query = nn.Linear(dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)

    def scores(self, slots: Tensor) -> Tensor:
        """Score each slot for each query: `[batch, queries, slots]`."""
        # Unscaled, as in the paper. Queries that began by averaging the slots would all agree.
        keyed_queries: Tensor = self.query(self.embeddings) @ self.key.weight
        return (slots @ keyed_queries.mT).mT

    def forward(self, slots: Tensor) -> Filtered:
        """Map slots `[batch, slots, dim]` to a state `[batch, queries, dim]`."""
        weights = self.scores(slots).softmax(dim=-1)
        return Filtered(state=weights @ self.value(slots), weights=weights)


class TopKSemiHard(PISoftAttention):
    """`PISoftAttention` in which each query keeps its k best slots (Alver & Precup, Algorithm 3).

    Of different slots that tie exactly for the last place, which one stays depends on their order.

    Examples:
        >>> weights = TopKSemiHard(dim=16, queries=1, k=3)(torch.randn(2, 5, 16)).weights
        >>> weights.count_nonzero(dim=-1).tolist()
        [[3], [3]]
    """

    def __init__(self, dim: int, queries: int = 8, k: int = 3) -> None:
        super().__init__(dim, queries)
        require_at_least(1, k=k)
        self.k = k

    def scores(self, slots: Tensor) -> Tensor:
        scores = super().scores(slots)
        best, index = scores.topk(min(self.k, slots.shape[1]), dim=-1, sorted=False)
        return torch.full_like(scores, -torch.inf).scatter(-1, index, best)
