from einops import rearrange
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import PatchEmbedding, PositionEmbedding, patch_grid


class PatchEncoder(nn.Module):
    """A token for each square patch, which knows its place: `ConvEncoder` for a small computer."""

    def __init__(
        self,
        shape: tuple[int, ...] = (3, 64, 64),
        dim: int = 32,
        patch: int = 8,
        waves: int = 7,
        cs: float = 3.0,
        cm: bool = True, conj: float | None = None,
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, patch=patch)
        self.position = PositionEmbedding(*patch_grid(shape, patch), dim, waves, conj)
        self.embed = PatchEmbedding(shape[0], dim, patch)
        self.head = nn.Sequential(nn.ReLU(True), nn.Linear(dim, dim)) if cm else nn.Identity()
        self.cs = cs / (1 if cm else 4)

    def forward(self, image: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, patches, dim]`."""
        features = self.head(rearrange(self.embed(image), "b d h w -> b (h w) d"))
        tokens: Tensor = self.position().add(features, alpha=self.cs)
        return tokens
