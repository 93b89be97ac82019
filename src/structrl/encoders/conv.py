from einops import rearrange
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import PositionEmbedding, mlp, patch_grid, ramps


class ConvEncoder(nn.Module):
    """A token for each pixel, which knows its place, as in the Slot Attention paper.

    Examples:
        >>> ConvEncoder(dim=16)(torch.rand(2, 3, 64, 64)).shape
        torch.Size([2, 4096, 16])
    """

    def __init__(
        self, shape: tuple[int, ...] = (3, 64, 64), dim: int = 64, layers: int = 4
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, layers=layers)
        self.position = PositionEmbedding(ramps(*patch_grid(shape, 1)), dim)
        self.convolutions = nn.Sequential()
        for inputs in [shape[0]] + [dim] * (layers - 1):
            self.convolutions.append(nn.Conv2d(inputs, dim, 5, padding=2)).append(nn.ReLU(True))
        self.head = nn.Sequential(nn.LayerNorm(dim), *mlp(dim, dim, dim))

    def forward(self, image: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, height·width, dim]`."""
        features = rearrange(self.convolutions(image), "b d h w -> b (h w) d")
        tokens: Tensor = self.head(features + self.position())
        return tokens
