"""Finding recipe files and reading them."""

from datetime import date
from enum import Enum
from os import PathLike, fspath
from pathlib import Path
from reprlib import repr as brief
from typing import Any, Literal

import yaml

from structrl.config.reader import MAX_BYTES, Dumper, Loader
from structrl.errors import UserError

type Kind = Literal["agents", "tasks", "observations", "sweeps"]
type Name = str | PathLike[str]

BUILT_IN = Path(__file__).parents[1] / "recipes"


def built_in(*kinds: Kind) -> dict[str, Path]:
    paths = (path for kind in kinds for path in (BUILT_IN / kind).glob("*.yaml"))
    return dict(sorted((path.stem, path) for path in paths))


def find(name: Name, *kinds: Kind, beside: Path = Path()) -> Path | None:
    """The built-in recipe of that name, or else the file at that path."""
    path = built_in(*kinds).get(str(name), beside / Path(name).expanduser())
    return path if path.is_file() else None


def summary(path: Path) -> str:
    """A recipe's opening comment."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    data = _parse(content, str(path))
    if not isinstance(data, dict | None):
        raise UserError(f"{path}: a recipe is a mapping of keys to values, not {brief(data)}")
    return data or {}


def parse_value(text: str) -> Any:
    """Read a value from the command line as a recipe would have it."""
    return _parse(text, f"the value {brief(text)}")


def plain(value: Any) -> Any:
    """A Python value as a recipe's file would hold it."""
    if isinstance(value, Enum):
        return value.name
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if not isinstance(value, int | float | str | date | None):
        raise UserError(f"a recipe holds only data, not {brief(value)}")
    return value


def dump(recipe: dict[str, Any]) -> str:
    return yaml.dump(recipe, Dumper=Dumper, sort_keys=False, allow_unicode=True)


def _parse(content: bytes | str, source: str) -> Any:
    if len(content) > MAX_BYTES:
        raise UserError(f"cannot read {source}: it is larger than {MAX_BYTES:,} bytes")
    try:
        return yaml.load(content, Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = "a tab stands for spaces" if "'\\t'" in str(error.problem) else error.problem
        raise UserError(f"cannot read {source}, line {line}: {problem}") from error
    except yaml.YAMLError as error:
        raise UserError(f"cannot read {source}: it is not text in UTF-8 or UTF-16") from error
    except ValueError as error:
        raise UserError(f"cannot read {source}: {error}") from error
