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


def write_state(path: Path, state: Any) -> None:
    """Store mappings and lists of tensors, arrays and JSON's scalars: safetensors under zstd."""
    found: dict[str, Tensor] = {}

    def outline(part: Any) -> Any:
        if isinstance(part, Tensor | np.ndarray):
            tensor = torch.as_tensor(part).detach()
            found[name := str(len(found))] = tensor.to(
                "cpu", copy=True, memory_format=torch.contiguous_format
            )
            return {"tensor": name}
        if isinstance(part, Mapping):
            return {"items": [[key, outline(value)] for key, value in part.items()]}
        if isinstance(part, list | tuple):
            return list(map(outline, part))
        if isinstance(part, np.generic):
            return part.item()
        if not isinstance(part, int | float | str | None):
            raise UserError(f"a checkpoint holds only data, and cannot hold {type(part).__name__}")
        return part

    text = bytearray(json.dumps(outline(state)).encode())
    content = save(found | {"outline": torch.frombuffer(text, dtype=torch.uint8)})
    write(path, zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content))


def read_state(path: Path) -> Any:
    """What `write_state` stored, with tensors for its arrays and lists for its tuples."""

    def fill(part: dict[str, Any]) -> Any:
        return found[part["tensor"]].clone() if "tensor" in part else dict(part["items"])

    with reading(path):
        found = load(zstandard.decompress(path.read_bytes()))
        return json.loads(found["outline"].numpy().tobytes(), object_hook=fill)
