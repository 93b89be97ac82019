"""The simulator's states, one for each node of each tree."""

from torch import Tensor

from structrl.errors import UserError
from structrl.protocols import State
from structrl.states import rebuild, tensors


class States:
    """Stores each tensor of a state as `[nodes·B, …]`, on the device where it came from."""

    def __init__(self, root: State, nodes: int) -> None:
        self._root = root
        parts = tensors(root)
        stores = [part.new_empty((nodes, *part.shape)) for part in parts]
        self._flat = [store.flatten(0, 1) for store in stores]
        self._by_node = [store.unbind() for store in stores]
        self._layout = _layout(parts)
        self.write(0, root)

    def write(self, node: int, state: State) -> None:
        parts = tensors(state)
        # A copy would broadcast or round a state of another layout in silence.
        if _layout(parts) != self._layout:
            raise UserError(
                f"simulator.step turned a state of {self._layout} into one of {_layout(parts)}"
            )
        for store, part in zip(self._by_node, parts, strict=True):
            store[node].copy_(part)

    def read(self, index: Tensor) -> State:
        """Gather the states at `index`, which is `node·B + row`."""
        return rebuild(self._root, [flat.index_select(0, index) for flat in self._flat])


def _layout(parts: tuple[Tensor, ...]) -> list[tuple[object, object]]:
    return [(part.shape, part.dtype) for part in parts]
