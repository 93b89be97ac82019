from einops import rearrange
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import PatchEmbedding, PositionEmbedding, checks, patch_grid

# With much less, slots blur one colour into the next. With much more, two objects share a slot.
_CONTENT_GAIN = 3


class PatchEncoder(nn.Module):
    """A token for each square patch, which knows its place: `ConvEncoder` for a small computer.

    Args:
        shape: The image's channels, height and width.
        dim: The tokens' width.
        patch: The side of a patch, in pixels.

    Examples:
        >>> PatchEncoder(dim=16, patch=8)(torch.rand(2, 3, 64, 64)).shape
        torch.Size([2, 64, 16])
    """

    def __init__(self, shape: tuple[int, ...] = (3, 64, 64), dim: int = 32, patch: int = 8) -> None:
        super().__init__()
        require_at_least(1, dim=dim)
        self.position = PositionEmbedding(checks(*patch_grid(shape, patch)), dim)
        self.embed = PatchEmbedding(shape[0], dim, patch)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(dim, dim))

    def forward(self, image: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, patches, dim]`."""
        content = self.head(rearrange(self.embed(image), "b d h w -> b (h w) d"))
        tokens: Tensor = self.position().add(content, alpha=_CONTENT_GAIN)
        return tokens
