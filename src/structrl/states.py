"""A `State` is a tensor or a tuple of them. These treat both alike."""

from collections.abc import Callable, Sequence

from torch import Tensor

from structrl.protocols import State


def tensors(state: State) -> tuple[Tensor, ...]:
    return (state,) if isinstance(state, Tensor) else state


def rebuild(like: State, parts: Sequence[Tensor]) -> State:
    """Give `parts` the form of `like`. A named tuple keeps its fields."""
    return parts[0] if isinstance(like, Tensor) else getattr(like, "_make", tuple)(parts)


def map_state(function: Callable[[Tensor], Tensor], state: State) -> State:
    return rebuild(state, [function(part) for part in tensors(state)])
