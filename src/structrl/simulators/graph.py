from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from structrl.errors import require_at_least, require_shape
from structrl.simulators.predictor import with_action


class KNNGraphPredictor(nn.Module):
    """Predict what follows each step by passing messages among the batch's most similar steps.

    From Structured Predictive Representations in Reinforcement Learning, Section 3.2. Each real
    step is a node, which holds its latent and its action.

    Args:
        dim: The latents' width.
        actions: The number of actions.
        output_dim: The prediction's width.
        neighbors: How many nodes each one hears from.
        width: The message-passing layers'.
        causal: Hear only from nodes that are no later in their episodes. Otherwise, as published,
            a node may hear from the next step, which has seen the observation to be predicted.
        layer: The name of a layer in `torch_geometric.nn`, or a function from two widths to one.
            By default, the paper's: the mean of an MLP of each pair of nodes.

    Examples:
        >>> predictor = KNNGraphPredictor(dim=16, actions=3, output_dim=7)
        >>> step = torch.arange(5).expand(2, -1)
        >>> predictor(torch.randn(2, 5, 16), step % 3, step).shape
        torch.Size([2, 5, 7])
    """

    rounds = 2

    def __init__(
        self,
        dim: int,
        actions: int,
        output_dim: int,
        neighbors: int = 4,
        width: int = 73,
        causal: bool = True,
        layer: str | Callable[[int, int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        require_at_least(1, dim=dim, actions=actions, output_dim=output_dim)
        require_at_least(1, neighbors=neighbors, width=width)
        self.actions = actions
        self.neighbors = neighbors
        self.causal = causal
        make = layer if callable(layer) else _find_layer(layer)
        self.layers = nn.ModuleList([make(dim + actions, width), make(width, width)])
        self.decode = nn.Linear(width, output_dim)

    def forward(
        self,
        latent: Tensor,
        action: Tensor,
        step: Tensor,
        mask: Tensor | None = None,
        nearest: Tensor | None = None,
    ) -> Tensor:
        """Map `latent[batch, time, dim]` to a prediction `[batch, time, output_dim]`.

        `action`, `step` (from the episode's start) and `mask` (false on padding) are
        `[batch, time]`. Pass `nearest` if you have found it already, or to use a graph of your own.
        """
        if nearest is None:
            nearest = self.nearest(latent, action, step, mask)
        nodes = pad(with_action(latent, action, self.actions).flatten(0, 1), (0, 0, 0, 1))
        edges = edge_index(nearest)
        for layer in self.layers:
            nodes = layer(nodes, edges).relu()
        return torch.unflatten(self.decode(nodes[:-1]), 0, action.shape)

    @torch.no_grad()
    def nearest(
        self, latent: Tensor, action: Tensor, step: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """The nodes `[batch·time, neighbors]` that each hears from, numbered row by row.

        A node's own number stands in for each neighbour that it lacks. Padding lacks all.
        """
        nodes = with_action(latent, action, self.actions).flatten(0, 1)
        real = torch.ones_like(step, dtype=torch.bool) if mask is None else mask.bool()
        require_shape("step", step.shape, action.shape)
        require_shape("mask", real.shape, action.shape)
        real, rank = real.flatten(), step.flatten() if self.causal else None
        distance, index = self._choose(nodes, real, rank, min(self.neighbors, len(nodes)))
        own = torch.arange(len(nodes), device=nodes.device)
        return index.where((distance < torch.inf) & real[:, None], own[:, None])

    def _choose(
        self, nodes: Tensor, real: Tensor, rank: Tensor | None, count: int
    ) -> tuple[Tensor, Tensor]:
        # Imported late, since numba is slow to load.
        from structrl.simulators.neighbors import closest

        return closest(nodes, real, rank, count)


def edge_index(nearest: Tensor) -> Tensor:
    """The edges `[2,E]`, from source to target, with a self-edge only where there is no other.

    The edges that are left out loop on a spare node, after the last. So E is known beforehand.
    """
    target = torch.arange(len(nearest), device=nearest.device)[:, None].expand_as(nearest)
    kept = nearest != target
    kept[:, 0] |= ~kept.any(dim=1)
    return torch.stack([nearest, target]).where(kept, len(nearest)).flatten(1)


def _find_layer(name: str | None) -> Callable[[int, int], nn.Module]:
    # Imported late, since torch-geometric is slow to load.
    from structrl.simulators.geometric import find_layer
    from structrl.simulators.pair_conv import PairConv

    return PairConv if name is None else find_layer(name)
