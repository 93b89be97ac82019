from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from structrl.simulators.geometric import MessagePassing
from structrl.threads import Array


class PairConv(MessagePassing):  # type: ignore[misc]
    """The mean, over a node's neighbours j, of a two-layer MLP of `concat(x_i, x_j)`.

    No matrix product is taken for each edge: the first layer is a sum of two maps of nodes, and the
    second commutes with the mean.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(aggr="mean")
        self.first = nn.Linear(2 * in_channels, out_channels)
        self.second = nn.Linear(out_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        own, other = self.first.weight.chunk(2, dim=1)
        halves = x @ other.T, self.first.bias.addmm(x, own.T)

        def plain(*halves: Tensor) -> Any:
            return self.propagate(edge_index, x=halves)

        fuses = x.is_cpu and halves[0].dtype == torch.float and not self._is_watched()
        mean = _Fused.apply(*halves, edge_index, plain) if fuses else plain(*halves)
        output: Tensor = self.second(mean)
        return output

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return (x_i + x_j).relu_()

    def _is_watched(self) -> bool:
        """Whether torch-geometric's explainers or hooks want to see the messages."""
        return self.explain or any(x for name, x in vars(self).items() if name.endswith("_hooks"))


class _Fused(torch.autograd.Function):
    """What `plain` gives, with no tensor of messages, which would take longer than the layers."""

    @staticmethod
    def forward(context: Any, other: Tensor, own: Tensor, edges: Tensor, plain: Any) -> Tensor:
        context.save_for_backward(other, own, edges)
        context.plain, mean = plain, torch.zeros_like(own)
        _forward(*_arrays(other, own, edges, mean))
        return mean

    @staticmethod
    def backward(context: Any, wanted: Tensor) -> tuple[Tensor | None, ...]:
        *halves, edges = context.saved_tensors
        if torch.is_grad_enabled():
            # Someone wants the gradient's own gradient.
            halves = [x if x.requires_grad else x.detach().requires_grad_() for x in halves]
            found = torch.autograd.grad(context.plain(*halves), halves, wanted, create_graph=True)
            return *found, None, None
        found = tuple(map(torch.zeros_like, halves))
        _backward(*_arrays(*halves, edges, wanted, *found))
        return *found, None, None


def _arrays(*parts: Tensor) -> list[Array]:
    return [part.detach().contiguous().numpy() for part in parts]


@numba.njit(cache=True)
def _shares(edges: Array, nodes: int) -> Array:
    """Each edge's weight in its target's mean."""
    if edges.size and (edges.min() < 0 or edges.max() >= nodes):
        raise IndexError("an edge names a node that is not there")
    return (1 / np.bincount(edges[1])[edges[1]]).astype(np.float32)


@numba.njit(cache=True)
def _forward(other: Array, own: Array, edges: Array, mean: Array) -> None:
    for edge, share in enumerate(_shares(edges, len(own))):
        x_j, x_i, total = other[edges[0, edge]], own[edges[1, edge]], mean[edges[1, edge]]
        for c in range(len(total)):
            message = x_i[c] + x_j[c]
            total[c] += share * (np.float32(0) if message < 0 else message)


@numba.njit(cache=True)
def _backward(
    other: Array, own: Array, edges: Array, wanted: Array, for_other: Array, for_own: Array
) -> None:
    for edge, share in enumerate(_shares(edges, len(own))):
        j, i = edges[0, edge], edges[1, edge]
        x_j, x_i, outer, for_j, for_i = other[j], own[i], wanted[i], for_other[j], for_own[i]
        for c in range(len(outer)):
            part = share * outer[c]
            part = part if x_i[c] + x_j[c] > 0 else np.float32(0)
            for_j[c] += part
            for_i[c] += part
