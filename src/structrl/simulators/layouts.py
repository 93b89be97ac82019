"""The two forms of a latent state, a vector or a grid, and the networks that suit each."""

from math import isqrt, prod
from typing import Literal, Protocol

from einops.layers.torch import Rearrange
from torch import Tensor, nn

from structrl.errors import UserError, require_at_least
from structrl.layers import ResidualBlock, mlp, normed_conv

type LayoutName = Literal["flat", "grid"]


class Layout(Protocol):
    features: int
    """The width of what a readout gives."""

    def representation(self, dropout: float) -> nn.Module:
        """A network from a set `[B,M,D]` to a state."""

    def dynamics(self, actions: int) -> nn.Module:
        """A network from a state and an action `[B]` to the next state."""

    def readout(self) -> nn.Module:
        """A network from a state to `[B,features]`."""


def make_layout(name: LayoutName, shape: tuple[int, int], width: int) -> Layout:
    require_at_least(1, width=width)
    layouts: dict[str, type[Flat | Grid]] = {"flat": Flat, "grid": Grid}
    if name not in layouts:
        raise UserError(f"layout must be 'flat' or 'grid', not {name!r}")
    return layouts[name](shape, width)


class Flat:
    """A state `[B,width]`, under MLPs."""

    def __init__(self, shape: tuple[int, int], width: int) -> None:
        self.inputs = prod(shape)
        self.width = self.features = width

    def representation(self, dropout: float) -> nn.Module:
        # At first a filter's output barely varies between frames. The batch norm magnifies that.
        return nn.Sequential(
            nn.Flatten(),
            nn.BatchNorm1d(self.inputs),
            nn.Dropout(dropout),
            *mlp(self.inputs, 2 * self.width, self.width),
            nn.LayerNorm(self.width),
        )

    def dynamics(self, actions: int) -> nn.Module:
        return FlatDynamics(self.width, actions)

    def readout(self) -> nn.Module:
        return nn.Sequential(nn.Linear(self.width, self.features), nn.ReLU())


class FlatDynamics(nn.Module):
    def __init__(self, width: int, actions: int) -> None:
        super().__init__()
        self.state = nn.Linear(width, width)
        self.action = nn.Embedding(actions, width)
        self.change = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        hidden = (self.state(state) + self.action(action)).relu()
        next_state: Tensor = self.norm(state + self.change(hidden))
        return next_state


class Grid:
    """A state `[B,width,rows,columns]`, under residual convolutions, at LightZero's sizes."""

    features = 32
    _READOUT_CHANNELS = 16

    def __init__(self, shape: tuple[int, int], width: int) -> None:
        self.cells, self.dim = shape
        self.rows = max(n for n in range(1, isqrt(self.cells) + 1) if self.cells % n == 0)
        self.width = width

    def representation(self, dropout: float) -> nn.Module:
        return nn.Sequential(
            Rearrange("b (rows columns) d -> b d rows columns", rows=self.rows),
            normed_conv(self.dim, self.width, kernel=1),
            nn.Dropout(dropout),
            ResidualBlock(self.width, self.width),
        )

    def dynamics(self, actions: int) -> nn.Module:
        return GridDynamics(self.width, actions)

    def readout(self) -> nn.Module:
        return nn.Sequential(
            ResidualBlock(self.width, self.width),
            normed_conv(self.width, self._READOUT_CHANNELS, kernel=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(self._READOUT_CHANNELS * self.cells, self.features, bias=False),
            nn.BatchNorm1d(self.features),
            nn.ReLU(),
        )


class GridDynamics(nn.Module):
    def __init__(self, width: int, actions: int) -> None:
        super().__init__()
        self.action = nn.Embedding(actions, width)
        self.mix = normed_conv(width, width)
        self.refine = ResidualBlock(width, width)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        mixed = self.mix(state + self.action(action)[..., None, None])
        next_state: Tensor = self.refine((state + mixed).relu())
        return next_state
