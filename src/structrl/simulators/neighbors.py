"""The exact search for each node's nearest others. Memory grows with the nodes, not the pairs."""

from collections.abc import Callable

import numba
import numpy as np
import torch
from torch import Tensor

from structrl.devices import full_precision
from structrl.products import TILE_ROWS, multiply, padded_width, panels
from structrl.threads import Array, row_loop

_CHUNK, _BLOCK, _STRETCH = 256, 4 * TILE_ROWS, 64
# Inserting into a longer sorted list would be slower than `topk`.
_FEW = 32


def closest(nodes: Tensor, real: Tensor, rank: Tensor | None, count: int) -> tuple[Tensor, Tensor]:
    """`choose_by` the squared distances from `nodes[N,D]` to those that are `real[N]`."""
    left, right = _distance_factors(nodes, real)
    if not nodes.is_cpu or nodes.dtype != torch.float or count > _FEW:
        with full_precision(nodes):
            return choose_by(lambda rows: left[rows] @ right.T, nodes, rank, count)
    found = nodes.new_full((len(nodes), count), torch.inf)
    index = torch.zeros(found.shape, dtype=torch.long)
    rank = torch.zeros(len(nodes)) if rank is None else rank
    arrays = (part.contiguous().numpy() for part in (left, rank.double(), found, index))
    _search(len(nodes) > _CHUNK, panels(right.T), *arrays)
    return found, index


def choose_by(
    distances: Callable[[slice], Tensor], nodes: Tensor, rank: Tensor | None, count: int
) -> tuple[Tensor, Tensor]:
    """Each node's least `distances` to others of no higher `rank`, and to which: `[N,count]`.

    Where a distance is infinite, its index means nothing.
    """
    chunk, found = _CHUNK if nodes.is_cpu else 16 * _CHUNK, []
    for start in range(0, len(nodes), chunk):
        distance = distances(rows := slice(start, start + chunk))
        distance.diagonal(start).fill_(torch.inf)
        if rank is not None:
            distance.masked_fill_(rank > rank[rows, None], torch.inf)
        found.append(distance.topk(count, largest=False))
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])


def _distance_factors(nodes: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """Two matrices whose product is |a|² − 2ab + |b|², or infinity where b is not real.

    A product sums in float32 and rounds once, so even in bfloat16 these terms cancel cleanly.
    """
    lengths = (
        nodes.to(torch.promote_types(nodes.dtype, torch.float)).square().sum(dim=1, keepdim=True)
    )
    rounded = lengths.to(nodes.dtype)
    parts = torch.cat([rounded, (lengths - rounded).to(nodes.dtype)], dim=1)
    ones, far = torch.ones_like(parts), parts.where(real[:, None], torch.inf)
    return torch.cat([nodes, parts, ones], dim=1), torch.cat([-2 * nodes, ones, far], dim=1)


@row_loop
def _search(right: Array, left: Array, rank: Array, found: Array, index: Array) -> None:
    """Faster than `choose_by`, since no distance leaves the cache."""
    nodes = len(left)
    for block in numba.prange((nodes + _BLOCK - 1) // _BLOCK):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, nodes)
        distances = np.empty((_BLOCK, padded_width(right)), np.float32)
        multiply(left[start:stop], right, distances)
        for node in range(start, stop):
            row = distances[node - start]
            row[node] = np.inf
            _keep_least(row[:nodes], rank, rank[node], found[node], index[node])


@numba.njit(cache=True)
def _keep_least(row: Array, rank: Array, highest: float, found: Array, index: Array) -> None:
    """Insert into the sorted `found`. Of equal distances, the first stays."""
    bound = found[-1]
    for start in range(0, len(row), _STRETCH):
        # Few stretches hold anything better, and this look takes several entries at once.
        stretch, ranks, better = row[start : start + _STRETCH], rank[start:], False
        for i in range(len(stretch)):
            better |= (stretch[i] < bound) & (ranks[i] <= highest)
        for i in range(len(stretch) if better else 0):
            if stretch[i] < bound and ranks[i] <= highest:
                place = len(found) - 1
                while place and found[place - 1] > stretch[i]:
                    found[place], index[place] = found[place - 1], index[place - 1]
                    place -= 1
                found[place], index[place] = stretch[i], start + i
                bound = found[-1]
