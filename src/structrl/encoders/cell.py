from torch import Tensor, nn

from structrl.errors import UserError, require_at_least
from structrl.layers import OneHot, PositionEmbedding, checks


class CellEncoder(nn.Module):
    """A token for each cell of a grid of symbols, such as MiniGrid's view, which knows its place.

    Args:
        shape: The grid's rows and columns, and the symbols in each cell.
        symbols: How many symbols each entry of the flattened grid can hold.
        dim: The tokens' width.

    Examples:
        >>> CellEncoder((7, 7, 3), symbols=(11, 6, 3) * 49)(torch.zeros(2, 7, 7, 3)).shape
        torch.Size([2, 49, 32])
    """

    def __init__(
        self, shape: tuple[int, ...], symbols: tuple[int, ...] | None, dim: int = 32
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim)
        if not symbols or len(shape) != 3:
            raise UserError("CellEncoder needs a grid of symbols. For pixels, try PatchEncoder")
        rows, columns, channels = shape
        counts = tuple(max(symbols[channel::channels]) for channel in range(channels))
        self.embed = nn.Sequential(OneHot(counts), nn.Linear(sum(counts), dim, bias=False))
        self.position = PositionEmbedding(checks(rows, columns), dim)
        self.head = nn.Sequential(nn.LayerNorm(dim), nn.ReLU(), nn.Linear(dim, dim))

    def forward(self, grid: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, cells, dim]`."""
        tokens: Tensor = self.head(self.embed(grid.flatten(1, 2)) + self.position())
        return tokens
