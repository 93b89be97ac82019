from einops import rearrange
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import PatchEmbedding, ResidualBlock, normed_conv, patch_grid


class ResidualEncoder(nn.Module):
    """MuZero's representation network: a token for each cell of a coarse grid.

    Args:
        shape: The image's channels, height and width.
        dim: The tokens' width.
        blocks: Residual blocks on the coarse grid.
        patch: Make that grid of patches of this size. `None` halves the image three times by
            residual convolutions, as LightZero does, at about a hundred times the cost.

    Examples:
        >>> ResidualEncoder(dim=16)(torch.rand(2, 3, 64, 64)).shape
        torch.Size([2, 64, 16])
    """

    def __init__(
        self,
        shape: tuple[int, ...] = (3, 64, 64),
        dim: int = 64,
        blocks: int = 1,
        patch: int | None = None,
    ) -> None:
        super().__init__()
        require_at_least(2, dim=dim)
        require_at_least(0, blocks=blocks)
        patch_grid(shape, 1 if patch is None else patch)
        stem = _downsample(shape[0], dim) if patch is None else _patches(shape[0], dim, patch)
        self.network = nn.Sequential(*stem, *(ResidualBlock(dim, dim) for _ in range(blocks)))

    def forward(self, image: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, cells, dim]`."""
        tokens: Tensor = rearrange(self.network(image), "b d h w -> b (h w) d")
        return tokens


def _patches(channels: int, dim: int, patch: int) -> list[nn.Module]:
    return [PatchEmbedding(channels, dim, patch), nn.ReLU()]


def _downsample(channels: int, dim: int) -> list[nn.Module]:
    return [
        normed_conv(channels, dim // 2, stride=2),
        nn.ReLU(),
        ResidualBlock(dim // 2, dim // 2),
        ResidualBlock(dim // 2, dim, stride=2),
        ResidualBlock(dim, dim),
        nn.AvgPool2d(3, stride=2, padding=1),
        ResidualBlock(dim, dim),
    ]
