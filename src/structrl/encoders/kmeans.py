import torch
from torch import Tensor, nn

from structrl.errors import require_at_least, require_positive
from structrl.protocols import Slots


class SoftKMeans(nn.Module):
    """Group tokens by their distance to centres: slot attention with nothing learned but the start.

    Args:
        dim: The width of tokens and slots.
        slots: How many centres start, unless `initial` is passed.
        iterations: Rounds of assigning the tokens and moving the centres.
        sharpness: Multiplies the squared distances, which are scaled by dim^-½.

    Examples:
        >>> SoftKMeans(dim=16, slots=3)(torch.randn(2, 5, 16)).slots.shape
        torch.Size([2, 3, 16])
    """

    def __init__(
        self, dim: int, slots: int = 8, iterations: int = 3, sharpness: float = 1.0
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, slots=slots, iterations=iterations)
        require_positive(sharpness=sharpness)
        self.iterations = iterations
        self.scale = sharpness * dim**-0.5
        self.start = nn.Parameter(torch.randn(slots, dim))
        self.norm = nn.LayerNorm(dim, elementwise_affine=False)

    def forward(self, tokens: Tensor, initial: Tensor | None = None) -> Slots:
        """Group tokens `[batch, tokens, dim]`, from `initial[batch, slots, dim]` if given."""
        tokens, centres = self.norm(tokens), self.start if initial is None else initial
        for _ in range(self.iterations):
            # A token's own length is the same for every centre, so the softmax does without it.
            nearness = 2 * centres @ tokens.mT - centres.square().sum(dim=-1, keepdim=True)
            attention = (self.scale * nearness).softmax(dim=1)
            weights = attention + 1e-8
            centres = weights @ tokens / weights.sum(dim=2, keepdim=True)
        return Slots(centres, attention)
