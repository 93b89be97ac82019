import torch
from torch import Tensor, nn

from structrl.errors import UserError
from structrl.returns import squash, two_hot, unsquash


class Categorical(nn.Module):
    """Scalars as distributions over `bins` whole numbers, under MuZero's transform h."""

    atoms: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        if bins < 3 or bins % 2 == 0:
            raise UserError(f"bins must be odd and at least 3, not {bins}")
        self.bins = bins
        self.register_buffer("atoms", torch.arange(bins) - float(bins // 2), persistent=False)

    def head(self, width: int, scalars: int = 1) -> nn.Linear:
        """A layer that gives the logits of `scalars` scalars, each of them 0 at first."""
        head = nn.Linear(width, scalars * self.bins)
        with torch.no_grad():
            head.weight.zero_()
            # With a flat start, a little noise on the far bins would swamp a value near 1.
            head.bias.copy_(-3 * self.atoms.abs().log1p().repeat(scalars))
        return head

    def mean(self, logits: Tensor) -> Tensor:
        """Map `[…,bins]` to the scalars `[…]`."""
        # Autocast would round a matrix product to three digits, and the search compares these.
        return unsquash((logits.softmax(dim=-1, dtype=self.atoms.dtype) * self.atoms).sum(dim=-1))

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """The cross-entropy `[…]` between `logits[…,bins]` and the scalars `target[…]`."""
        return -(two_hot(squash(target), self.bins) * logits.log_softmax(dim=-1)).sum(dim=-1)
