"""What a search checks of a simulator. The kernels check no bounds, so these do."""

from torch import Size, Tensor, dtype

from structrl.errors import UserError
from structrl.protocols import State
from structrl.states import tensors


def require_state(state: State) -> None:
    if not isinstance(state, Tensor) and not (
        isinstance(state, tuple) and {isinstance(part, Tensor) for part in state} == {True}
    ):
        raise UserError(f"a state must be a tensor or a tuple of them, not {type(state).__name__}")


def require_shapes(rows: int, actions: int, **outputs: Tensor) -> None:
    for name, output in outputs.items():
        if not isinstance(output, Tensor):
            raise UserError(f"the simulator's {name} must be a tensor, not {type(output).__name__}")
        if list(output.shape) != (shape := [rows, actions] if name == "logits" else [rows]):
            raise UserError(f"the simulator's {name} must be {shape}, not {list(output.shape)}")


def require_layout(before: State, after: State) -> None:
    """A copy would broadcast or round a state of another layout in silence."""
    if layout(after) != layout(before):
        raise UserError(f"simulator.step turned a state of {layout(before)} into {layout(after)}")


def layout(state: State) -> list[tuple[Size, dtype]]:
    return [(part.shape, part.dtype) for part in tensors(state)]


def row_layout(state: State) -> list[tuple[list[int], dtype]]:
    return [(list(shape[1:]), kind) for shape, kind in layout(state)]
