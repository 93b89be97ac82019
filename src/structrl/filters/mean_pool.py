from torch import Tensor, nn

from structrl.protocols import Filtered


class MeanPool(nn.Module):
    """Average the slots: a filter that ignores their order, and attends to nothing.

    Examples:
        >>> MeanPool()(torch.tensor([[[1.0], [3.0]]])).state
        tensor([[[2.]]])
    """

    def forward(self, slots: Tensor) -> Filtered:
        """Map slots `[batch, slots, dim]` to a state `[batch, 1, dim]`."""
        batch, count, _ = slots.shape
        return Filtered(
            slots.mean(dim=1, keepdim=True), slots.new_full((batch, 1, count), 1 / count)
        )
