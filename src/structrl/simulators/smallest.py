"""The few smallest entries of each row."""

import numba
import numpy as np
import torch
from torch import Tensor

from structrl.threads import Array, row_loop


def smallest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk(count, largest=False)`. Where a value is infinite, its index means nothing."""
    if not values.is_cpu or values.dtype != torch.float or count > 32:
        return values.topk(count, largest=False)
    found = values.new_full((len(values), count), torch.inf)
    index = torch.zeros(found.shape, dtype=torch.long)
    _scan(values.numel() > 2**16, values.contiguous().numpy(), found.numpy(), index.numpy())
    return found, index


@row_loop
def _scan(values: Array, found: Array, index: Array) -> None:
    """Torch's own copies each row into pairs first, and takes several times as long."""
    for b in numba.prange(len(values)):
        row, last = values[b], found.shape[1] - 1
        bound = np.float32(np.inf)
        for column in range(len(row)):
            if row[column] < bound:
                place = last
                while place and found[b, place - 1] > row[column]:
                    found[b, place], index[b, place] = found[b, place - 1], index[b, place - 1]
                    place -= 1
                found[b, place], index[b, place] = row[column], column
                bound = found[b, last]
