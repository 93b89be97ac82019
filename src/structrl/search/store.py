"""The simulator's states, one for each node of each tree."""

from ctypes import memmove

import numpy as np
import torch
from torch import Tensor

from structrl.protocols import State
from structrl.search.contract import require_layout
from structrl.search.cpu import in_host_memory
from structrl.states import rebuild, tensors

# Torch cannot index these, which suit bitboards.
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


class Store:
    """Stores each tensor of a state as `[nodes, B, …]`, on the device where it came from.

    `request[2,B]` is the tree's.
    """

    def __init__(self, root: State, nodes: int, request: Tensor) -> None:
        self._root, self._request = root, request
        self._stores = [_signed(part).new_empty((nodes, *part.shape)) for part in tensors(root)]
        self.write(0, root)

    def write(self, node: int | Tensor, state: State) -> None:
        for store, part in zip(self._stores, self._checked(state), strict=True):
            store[node] = _signed(part)

    def requested(self) -> tuple[State, Tensor]:
        """The state that each row asks to step from, and the action."""
        index, action = self._request.to(self._stores[0].device)
        parts = [
            store.flatten(0, 1).index_select(0, index).view(like.dtype)
            for store, like in zip(self._stores, tensors(self._root), strict=True)
        ]
        return rebuild(self._root, parts), action

    def _checked(self, state: State) -> tuple[Tensor, ...]:
        require_layout(self._root, state)
        return tensors(state)


class HostStore(Store):
    """The same for one tensor on the CPU, moved as bytes: torch's calls cost several times more."""

    def __init__(self, root: Tensor, nodes: int, request: Tensor) -> None:
        self._root, self._shape, self._dtype, self._bytes = (
            root,
            root.shape,
            root.dtype,
            root.nbytes,
        )
        self._store = np.empty((nodes * len(root), self._bytes // len(root)), np.uint8)
        self._address, self._index = self._store.ctypes.data, request.numpy()[0]
        self._parents = np.empty_like(self._store[: len(root)])
        self._step = torch.frombuffer(self._parents, dtype=root.dtype).view(root.shape), request[1]
        self.write(0, root)

    def write(self, node: int | Tensor, state: State) -> None:
        if not (
            type(state) is Tensor and state.dtype is self._dtype and state.shape == self._shape
        ):
            (state,) = self._checked(state)
        part = in_host_memory(state, self._dtype)
        memmove(self._address + int(node) * self._bytes, part.data_ptr(), self._bytes)

    def requested(self) -> tuple[State, Tensor]:
        self._store.take(self._index, 0, self._parents, "clip")
        return self._step


def make_store(root: State, nodes: int, request: Tensor) -> Store:
    if type(root) is Tensor and root.is_cpu and root.nbytes and not root.is_complex():
        return HostStore(root, nodes, request)
    return Store(root, nodes, request)


def _signed(part: Tensor) -> Tensor:
    return part.view(_SIGNED[part.dtype]) if part.dtype in _SIGNED else part
