from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.layers import mlp


class QNetwork(nn.Module):
    """An MLP from a latent to a value for each action.

    Args:
        dim: The latent's width.
        actions: The number of actions.
        width: The hidden layers'.
        layers: How many of those there are.
        dueling: Learn the actions' mean value apart from their differences (Wang et al., Dueling
            Network Architectures for Deep Reinforcement Learning).
    """

    def __init__(
        self, dim: int, actions: int, width: int = 128, layers: int = 1, dueling: bool = True
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, actions=actions, width=width)
        require_at_least(0, layers=layers)
        self.network = mlp(dim, *[width] * layers, actions + dueling)
        self.dueling = dueling

    def forward(self, latent: Tensor) -> Tensor:
        """Map `[…,dim]` to `[…,actions]`."""
        output: Tensor = self.network(latent)
        if not self.dueling:
            return output
        value, advantage = output[..., :1], output[..., 1:]
        return value + advantage - advantage.mean(dim=-1, keepdim=True)
