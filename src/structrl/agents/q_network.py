from torch import Tensor, nn

from structrl.devices import full_precision
from structrl.errors import require_at_least
from structrl.layers import mlp


class QNetwork(nn.Module):
    """An MLP from a latent to a value for each action.

    Args:
        dim: The latent's width.
        actions: The number of actions.
        width: The hidden layers'.
        layers: How many of those there are.

    Examples:
        >>> QNetwork(dim=16, actions=3)(torch.randn(2, 5, 16)).shape
        torch.Size([2, 5, 3])
    """

    def __init__(self, dim: int, actions: int, width: int = 128, layers: int = 1) -> None:
        super().__init__()
        require_at_least(1, dim=dim, actions=actions, width=width)
        require_at_least(0, layers=layers)
        self.network = mlp(dim, *[width] * layers, actions)

    def forward(self, latent: Tensor) -> Tensor:
        """Map `[…,dim]` to `[…,actions]`."""
        *hidden, last = self.network
        for layer in hidden:
            latent = layer(latent)
        # Two actions' values often differ by less than autocast would round them.
        with full_precision(latent):
            values: Tensor = last(latent.to(next(last.parameters()).dtype))
        return values


class DuelingQNetwork(QNetwork):
    """A `QNetwork` that learns the actions' mean value apart from their differences.

    From Wang et al., Dueling Network Architectures for Deep Reinforcement Learning.

    Examples:
        >>> DuelingQNetwork(dim=16, actions=3)(torch.randn(2, 5, 16)).shape
        torch.Size([2, 5, 3])
    """

    def __init__(self, dim: int, actions: int, width: int = 128, layers: int = 1) -> None:
        require_at_least(1, actions=actions)
        super().__init__(dim, 1 + actions, width, layers)

    def forward(self, latent: Tensor) -> Tensor:
        output = super().forward(latent)
        value, advantage = output[..., :1], output[..., 1:]
        return value + advantage - advantage.mean(dim=-1, keepdim=True)
