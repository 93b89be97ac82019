"""Finding the class that a recipe names, and checking its arguments against their annotations."""

import inspect
import sys
from argparse import ArgumentError
from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from importlib import import_module
from pathlib import Path
from types import ModuleType, NoneType
from typing import Any, Literal, get_args, get_origin

from jsonargparse import ArgumentParser

from structrl.catalog import BLOCKS, PACKAGE_OF
from structrl.config.annotations import CONTAINERS, UNIONS, alternatives
from structrl.config.recipe import flatten
from structrl.errors import UserError, suggestion

# What any run may name. Other parts of these packages download, or compile text.
_ALWAYS_TRUSTED = (
    "gymnasium.envs",
    "minigrid",
    "structrl",
    "torch.nn",
    *(f"torch_geometric.nn.{part}" for part in ("aggr", "conv", "dense", "norm")),
)
_PLAIN = (bool, int, float, str, NoneType, Path, *CONTAINERS, Ellipsis)


def find_class(class_path: object, trusted: Collection[str] | None = None) -> type:
    """Find one of our blocks by its name, or anybody's by `module.Class`."""
    module_name, _, name = str(class_path).rpartition(".")
    ours = [name for names in BLOCKS.values() for name in names]
    if name in ours and module_name.partition(".")[0] in ("", "structrl"):
        module = import_module(f"structrl.{PACKAGE_OF[name]}")
    elif module_name:
        module = import_named(module_name, trusted)
    else:
        raise UserError(f"unknown block {name!r}. {suggestion(name, ours)}")
    classes = dict(inspect.getmembers(module, inspect.isclass))
    if name not in classes:
        raise UserError(f"{module_name} has no class {name!r}. {suggestion(name, classes)}")
    return classes[name]


def require_trusted(module: str, trusted: Collection[str] | None) -> None:
    if trusted is None:
        return
    if "__main__" in module.split("."):
        raise UserError(f"{module} is a script, and no run may import one. Move the class")
    if not _is_within(module, (*trusted, *_ALWAYS_TRUSTED)):
        raise UserError(
            f"this run names the module {module!r}, and importing it runs its code. If you trust "
            f"it, pass --allow {module} (allow=[{module!r}] in Python) or list it in STRUCTRL_ALLOW"
        )


def foreign_modules(recipe: dict[str, Any]) -> list[str]:
    """Those of its blocks and its task that must be allowed before a run of it opens."""
    values = flatten(recipe)
    named = {str(x).rpartition(".")[0] for key, x in values.items() if key.endswith(".class_path")}
    named.add(values["task.id"].rpartition(":")[0])
    return sorted(module for module in named if module and not _is_within(module, _ALWAYS_TRUSTED))


def _is_within(module: str, packages: Collection[str]) -> bool:
    return any(f"{module}.".startswith(f"{name}.") for name in packages)


def import_named(module: str, trusted: Collection[str] | None) -> ModuleType:
    """Import a module that a recipe names, from the working directory too."""
    # A notebook's own classes are in the `__main__` that is running, which needs no import.
    if module == "__main__" and trusted is not None and module in trusted:
        return sys.modules[module]
    require_trusted(module, trusted)
    # Last, so that a file beside a run cannot stand in for an installed package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return import_module(module)
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise UserError(f"cannot import {module}: {error}") from error


def convert(name: str, annotation: Any, value: Any) -> Any:
    """Check an argument against its annotation, and convert it to that.

    The parser would import and call whatever a value names, so it is shown only plain types.
    """
    if any(x in (inspect.Parameter.empty, Any, object) for x in alternatives(annotation)):
        return value
    options = [x for x in alternatives(annotation) if _is_plain(x) or _holds_anything(x)]
    for option in options:
        if _holds_anything(option):
            if isinstance(value, get_origin(option) or option):
                return value
        elif value is None:
            if option is NoneType:
                return None
        elif type(value) is option and option in (bool, int, float, str):
            return value
        elif option is not NoneType:
            # 1e6 is a count too.
            counts = option is int and isinstance(value, float) and value.is_integer()
            parser = ArgumentParser(exit_on_error=False)
            parser.add_argument("--value", type=option)
            try:
                return parser.parse_object({"value": int(value) if counts else value}).value
            except ArgumentError:
                continue
    if set(options) <= {NoneType}:
        raise UserError(f"{name} takes {annotation}, which only Python code can give")
    names = " | ".join(map(inspect.formatannotation, options)).replace("NoneType", "None")
    raise UserError(f"{name} must be {names}, not {value!r}")


def _is_plain(annotation: Any) -> bool:
    origin = get_origin(annotation) or annotation
    if origin is Literal or (inspect.isclass(origin) and issubclass(origin, Enum)):
        return True
    return origin in (*_PLAIN, *UNIONS) and all(map(_is_plain, get_args(annotation)))


def _holds_anything(annotation: Any) -> bool:
    """Whether it is a container that leaves the type of its contents open."""
    inner = get_args(annotation)
    is_container = (get_origin(annotation) or annotation) in (list, dict, Sequence, Mapping)
    return is_container and (not inner or any(x is Any or _holds_anything(x) for x in inner))
