"""Files that are written whole or not at all, and nested state as data."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zstandard
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from structrl.errors import UserError

PARTIAL = ".partial"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror or error}") from error
    except (LookupError, SafetensorError, TypeError, ValueError, zstandard.ZstdError) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def write(path: Path, content: bytes) -> None:
    """Replace a file. Whenever the process or the power is lost, it is the old one or the new."""
    partial = path.with_name(path.name + PARTIAL)
    with writing(path):
        try:
            partial.unlink(missing_ok=True)
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    # Windows cannot open a directory, and has no need to.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def take_apart(state: Any, found: dict[str, Tensor]) -> Any:
    """Outline mappings and lists of tensors, arrays and scalars for JSON. Tensors go in `found`."""
    if isinstance(state, Tensor | np.ndarray):
        found[name := str(len(found))] = host_copy(torch.as_tensor(state))
        return {"tensor": name}
    if isinstance(state, Mapping):
        return {"items": [[key, take_apart(value, found)] for key, value in state.items()]}
    if isinstance(state, list | tuple):
        return [take_apart(part, found) for part in state]
    if isinstance(state, np.generic):
        return state.item()
    if not isinstance(state, int | float | str | None):
        raise UserError(f"a checkpoint holds only data, and cannot hold {type(state).__name__}")
    return state


def put_together(outline: str | bytes, found: dict[str, Tensor]) -> Any:
    """What was taken apart, with tensors for its arrays and lists for its tuples."""

    def fill(part: dict[str, Any]) -> Any:
        return found.pop(part["tensor"]).clone() if "tensor" in part else dict(part["items"])

    return json.loads(outline, object_hook=fill)


def host_copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)


def write_state(path: Path, state: Any) -> None:
    """Store it as safetensors under zstd, whose checksum then guards it."""
    found: dict[str, Tensor] = {}
    text = bytearray(json.dumps(take_apart(state, found)).encode())
    content = save(found | {"outline": torch.frombuffer(text, dtype=torch.uint8)})
    write(path, zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content))


def read_state(path: Path) -> Any:
    with reading(path):
        found = load(zstandard.decompress(path.read_bytes()))
        return put_together(found["outline"].numpy().tobytes(), found)
