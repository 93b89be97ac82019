from math import ceil, log2

from einops import rearrange, repeat
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import PositionEmbedding, patch_grid, ramps, stripes
from structrl.protocols import Reconstruction

_GRID = 8


class SpatialBroadcastDecoder(nn.Module):
    """Draw each slot alone, then mix the drawings by their masks, as Slot Attention does.

    A slot is copied over an 8×8 grid and doubled in size by transposed convolutions.

    Args:
        dim: The slots' width.
        shape: The image's channels, height and width.
        width: The convolutions' channels.

    Examples:
        >>> SpatialBroadcastDecoder(dim=16)(torch.randn(2, 5, 16)).masks.shape
        torch.Size([2, 5, 64, 64])
    """

    def __init__(self, dim: int, shape: tuple[int, ...] = (3, 64, 64), width: int = 64) -> None:
        super().__init__()
        require_at_least(1, dim=dim, width=width)
        self.size = patch_grid(shape, 1)
        doublings = max(ceil(log2(max(self.size) / _GRID)), 0)
        self.grid = [ceil(side / 2**doublings) for side in self.size]
        self.position = PositionEmbedding(ramps(*self.grid), dim)
        self.network = nn.Sequential()
        for layer, stride in enumerate([2] * doublings + [1]):
            grow = nn.ConvTranspose2d(width if layer else dim, width, 5, stride, 2, stride - 1)
            self.network.append(grow).append(nn.ReLU(True))
        self.network.append(nn.Conv2d(width, shape[0] + 1, 3, padding=1))

    def forward(self, slots: Tensor) -> Reconstruction:
        """Draw slots `[batch, slots, dim]`."""
        cells = slots[:, :, None] + self.position()
        drawn = self.network(rearrange(cells, "b k (h w) d -> (b k) d h w", h=self.grid[0]))
        return _mix(_crop(drawn.unflatten(0, slots.shape[:2]), self.size))


class PatchDecoder(nn.Module):
    """`SpatialBroadcastDecoder` for a small computer: a slot paints each patch in one flat colour.

    Args:
        dim: The slots' width.
        shape: The image's channels, height and width.
        patch: The side of a patch, in pixels. Nothing finer is drawn.
        width: The hidden layer's.

    Examples:
        >>> PatchDecoder(dim=16)(torch.randn(2, 5, 16)).image.shape
        torch.Size([2, 3, 64, 64])
    """

    def __init__(
        self,
        dim: int,
        shape: tuple[int, ...] = (3, 64, 64),
        patch: int = 8,
        width: int = 32,
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, width=width)
        self.grid = patch_grid(shape, patch)
        self.patch, self.size = patch, shape[1:]
        self.position = PositionEmbedding(stripes(*self.grid), width)
        self.project = nn.Linear(dim, width, bias=False)
        self.paint = nn.Linear(width, shape[0] + 1)
        # All slots start by painting one grey. From random colours, training may settle on the
        # mean frame, and no slot ever binds.
        self.paint.weight.data[:-1] *= 0.1
        self.paint.bias.data[:-1] = 0.2

    def forward(self, slots: Tensor) -> Reconstruction:
        """Draw slots `[batch, slots, dim]`."""
        return Reconstruction._make(map(self._enlarge, self._draw_patches(slots)))

    def image(self, slots: Tensor) -> Tensor:
        """The image alone, which spares enlarging each slot's part and mask."""
        return self._enlarge(self._draw_patches(slots).image)

    def _draw_patches(self, slots: Tensor) -> Reconstruction:
        cells = (self.project(slots)[:, :, None] + self.position()).relu_()
        return _mix(self.paint(cells).mT.contiguous().unflatten(-1, self.grid))

    def _enlarge(self, patches: Tensor) -> Tensor:
        # One axis at a time, so that the large copy moves whole rows.
        rows = repeat(patches, "... h w -> ... h (w x)", x=self.patch)
        pixels = repeat(rows, "... h w -> ... (h y) w", y=self.patch)
        return pixels if pixels.shape[-2:] == self.size else _crop(pixels, self.size)


def _crop(pixels: Tensor, size: tuple[int, ...]) -> Tensor:
    return pixels[..., : size[0], : size[1]]


def _mix(drawn: Tensor) -> Reconstruction:
    """Mix drawings `[B,K,C+1,H,W]` by their last channel."""
    parts, masks = drawn[:, :, :-1], drawn[:, :, -1].softmax(dim=1)
    return Reconstruction((masks[:, :, None] * parts).sum(dim=1), masks, parts)
