import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from structrl.errors import require_at_least
from structrl.layers import mlp


class MLPPredictor(nn.Module):
    """Predict what follows each step from its own latent and action alone.

    Args:
        dim: The latents' width.
        actions: The number of actions.
        output_dim: The prediction's width.
        width: The hidden layer's.

    Examples:
        >>> predictor = MLPPredictor(dim=16, actions=3, output_dim=7)
        >>> step = torch.arange(5).expand(2, -1)
        >>> predictor(torch.randn(2, 5, 16), step % 3, step).shape
        torch.Size([2, 5, 7])
    """

    def __init__(self, dim: int, actions: int, output_dim: int, width: int = 64) -> None:
        super().__init__()
        require_at_least(1, dim=dim, actions=actions, output_dim=output_dim, width=width)
        self.actions = actions
        self.network = mlp(dim + actions, width, output_dim)

    def forward(
        self, latent: Tensor, action: Tensor, step: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Map `latent[batch, time, dim]` and `action[batch, time]` to `[batch, time, output]`."""
        prediction: Tensor = self.network(with_action(latent, action, self.actions))
        return prediction


def with_action(latent: Tensor, action: Tensor, actions: int) -> Tensor:
    return torch.cat([latent, one_hot(action, actions).to(latent.dtype)], dim=-1)
