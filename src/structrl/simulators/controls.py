"""Predictors that each lack one thing of `KNNGraphPredictor`'s, to show whether it matters."""

import torch
from torch import Tensor

from structrl.layers import mlp
from structrl.simulators.graph import KNNGraphPredictor
from structrl.simulators.predictor import MLPPredictor


class RandomGraphPredictor(KNNGraphPredictor):
    """The same network, in which each node hears from random ones, however unlike it they are.

    Examples:
        >>> predictor = RandomGraphPredictor(dim=16, actions=3, output_dim=7)
        >>> step = torch.arange(5).expand(2, -1)
        >>> predictor(torch.randn(2, 5, 16), step % 3, step).shape
        torch.Size([2, 5, 7])
    """

    def _choose(
        self, nodes: Tensor, real: Tensor, rank: Tensor | None, count: int
    ) -> tuple[Tensor, Tensor]:
        from structrl.simulators.neighbors import choose_by

        def distances(rows: slice) -> Tensor:
            shape = len(nodes[rows]), len(nodes)
            return torch.rand(shape, device=nodes.device).where(real, torch.inf)

        return choose_by(distances, nodes, rank, count)


class MatchedMLPPredictor(MLPPredictor):
    """An MLP as deep as the default graph of this `width`, and as near as can be to its size.

    Examples:
        >>> predictor = MatchedMLPPredictor(dim=16, actions=3, output_dim=7)
        >>> step = torch.arange(5).expand(2, -1)
        >>> predictor(torch.randn(2, 5, 16), step % 3, step).shape
        torch.Size([2, 5, 7])
    """

    def __init__(self, dim: int, actions: int, output_dim: int, width: int = 73) -> None:
        super().__init__(dim, actions, output_dim, width)
        inputs = dim + actions
        graph = width * (2 * inputs + 4 * width + 4) + (width + 1) * output_dim

        def size(hidden: int) -> int:
            return hidden * (inputs + 3 * hidden + 4) + (hidden + 1) * output_dim

        hidden = min(range(width, 2 * width + 1), key=lambda hidden: abs(size(hidden) - graph))
        self.network = mlp(inputs, *[hidden] * 4, output_dim)
