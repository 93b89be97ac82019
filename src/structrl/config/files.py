"""Finding recipe files and reading them."""

import re
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import yaml

from structrl.errors import UserError

Kind: TypeAlias = Literal["agents", "tasks"]
Name: TypeAlias = str | PathLike[str]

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
            data = yaml.load(file, _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
    if not isinstance(data, dict | None):
        raise UserError(f"{path}: a recipe is a mapping of keys to values, not {data!r}")
    return data or {}


def parse_value(text: str) -> Any:
    """Read a value from the command line as a recipe would have it."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"cannot read the value {text!r}: {error}") from error


def dump(recipe: dict[str, Any]) -> str:
    return yaml.dump(recipe, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would let the last one win in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes the text that `_Loader` would take for a number."""


# YAML 1.1 reads 1e-3 as text.
for _dialect in (_Loader, _Dumper):
    _dialect.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "+-0123456789"
    )
