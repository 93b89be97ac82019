from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from structrl.errors import UserError

type Key = tuple[Any, ...]

FORMAT = 1
"""The version of the run directory, which its recipe states."""


def require_format(version: object, path: object) -> None:
    if type(version) is not int or version < 1:
        raise UserError(f"{path} is damaged, or no run's: it states no format")
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this structrl reads {FORMAT}. Upgrade it"
        )


def flatten(data: Any, key: str = "") -> dict[str, Any]:
    """A recipe's values, by their dotted keys."""
    if not isinstance(data, dict):
        return {key: list(data) if isinstance(data, tuple) else data}
    inner = (flatten(value, f"{key}.{name}" if key else name) for name, value in data.items())
    return {dotted: value for part in inner for dotted, value in part.items()}


class RecipeError(UserError):
    """A mistake whose message already names its file and its key."""


@dataclass
class Recipe:
    """Merged settings, which remember the layer that each came from."""

    data: dict[str, Any] = field(default_factory=dict)
    sources: dict[Key, str] = field(default_factory=dict)
    trusted: frozenset[str] | None = None
    """The only foreign modules that it may import, if it came from a run directory."""

    def error(self, key: Key, problem: str, cause: Key = ()) -> RecipeError:
        """Describe a `problem` at `key`, naming the layer that set `key + cause`."""
        full = key + cause
        setters = (self.sources.get(full[:depth]) for depth in range(len(full), -1, -1))
        place = ".".join(str(name) for name in key if name != "init_args")
        return RecipeError(
            ": ".join(filter(None, [next(filter(None, setters), ""), place, problem]))
        )

    @contextmanager
    def blame(self, key: Key, arguments: Key = ()) -> Iterator[None]:
        """Put a mistake down to `key`. A message that opens with an argument names its layer."""
        try:
            yield
        except RecipeError:
            raise
        except UserError as error:
            raise self.error(key, str(error), (*arguments, str(error).split()[0])) from error
