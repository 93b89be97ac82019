import torch
from torch import Tensor, nn

from structrl.protocols import Filtered


class PassThrough(nn.Module):
    """Keep every slot, in the order given: the paper's agent with no filter.

    Examples:
        >>> PassThrough()(torch.randn(2, 5, 16)).state.shape
        torch.Size([2, 5, 16])
    """

    keeps_order = True
    """Permuting the slots permutes the state, where a true filter's would stay the same."""

    def forward(self, slots: Tensor) -> Filtered:
        """Return slots `[batch, slots, dim]` as they are, each with its whole weight on itself."""
        batch, count, _ = slots.shape
        weights = torch.eye(count, dtype=slots.dtype, device=slots.device)
        return Filtered(state=slots, weights=weights.expand(batch, -1, -1))
