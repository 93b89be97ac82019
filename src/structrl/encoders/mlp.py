from itertools import pairwise
from math import prod
from typing import Literal

from torch import Tensor, nn

from structrl.errors import UserError, require_at_least
from structrl.layers import OneHot, Standardize

_ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU}


class MLPEncoder(nn.Module):
    """Flatten an observation, and make one token of it.

    Args:
        shape: The observation's.
        dim: The width of each layer, and of the token.
        layers: How many there are.
        activation: What follows each.
        norm: Put a layer norm before each activation.
        symbols: For an observation made of symbols, how many each of its entries can hold.
        one_hot: Give each of those symbols an input of its own, and do not read it as a number.
        standardize: Bring numbers to mean 0 and spread 1, whatever their units.

    Examples:
        >>> MLPEncoder(shape=(4,), dim=16)(torch.randn(2, 4)).shape
        torch.Size([2, 1, 16])
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dim: int = 128,
        layers: int = 2,
        activation: Literal["relu", "elu"] = "relu",
        norm: bool = False,
        symbols: tuple[int, ...] | None = None,
        one_hot: bool = True,
        standardize: bool = False,
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, layers=layers)
        if activation not in _ACTIVATIONS:
            raise UserError(f"activation must be 'relu' or 'elu', not {activation!r}")
        self.network = nn.Sequential()
        inputs = prod(shape)
        if symbols and one_hot:
            if len(symbols) != inputs:
                raise UserError(f"symbols must have {inputs} counts, not {len(symbols)}")
            self.network.append(OneHot(symbols))
            inputs = sum(symbols)
        elif standardize:
            self.network.append(Standardize(inputs))
        for widths in pairwise([inputs, *[dim] * layers]):
            self.network.append(nn.Linear(*widths))
            if norm:
                self.network.append(nn.LayerNorm(dim))
            self.network.append(_ACTIVATIONS[activation]())

    def forward(self, observation: Tensor) -> Tensor:
        """Map `[batch, *shape]` to tokens `[batch, 1, dim]`."""
        token: Tensor = self.network(observation.reshape(len(observation), -1))
        return token[:, None]
