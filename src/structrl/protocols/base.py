from collections.abc import Callable
from typing import Any, Protocol

from torch import Tensor

type State = Tensor | tuple[Tensor, ...]
"""What a simulator reasons about, or a belief remembers: tensors of any dtype, batch first."""


class Block(Protocol):
    """Anything that is called like a module. Each protocol types its own `forward`."""

    @property
    def __call__(self) -> Callable[..., Any]: ...
