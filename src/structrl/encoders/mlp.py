from math import prod

from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import mlp


class MLPEncoder(nn.Module):
    """Flatten an observation of any `shape`, and make one token of it."""

    def __init__(self, shape: tuple[int, ...], dim: int = 128, layers: int = 2) -> None:
        super().__init__()
        require_at_least(1, dim=dim, layers=layers)
        self.network = mlp(prod(shape), *[dim] * layers)

    def forward(self, observation: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, 1, dim]`."""
        tokens: Tensor = self.network(observation.reshape(len(observation), 1, -1))
        return tokens
