"""Finding the class that a recipe names, and checking its arguments against their annotations."""

import inspect
import sys
from argparse import ArgumentError
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from jsonargparse import ArgumentParser

from structrl.catalog import BLOCKS, PACKAGE_OF
from structrl.errors import UserError, suggestion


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


def import_named(module: str, trusted: Collection[str] | None) -> ModuleType:
    """Import a module that a recipe names, from the working directory too."""
    if trusted is not None and not any(f"{module}.".startswith(f"{name}.") for name in trusted):
        raise UserError(
            f"this run names the module {module!r}, and importing it runs its code. If you trust "
            f"it, pass --allow {module} (allow=[{module!r}] in Python) or list it in STRUCTRL_ALLOW"
        )
    # Last, so that a file beside a run cannot stand in for an installed package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return import_module(module)
    except (ImportError, TypeError, ValueError) as error:
        raise UserError(f"cannot import {module}: {error}") from error


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The named arguments of a class."""
    found = inspect.signature(cls).parameters.items()
    return {name: p for name, p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def convert(cls: type, name: str, value: Any) -> Any:
    """Check an argument of `cls` against its annotation, and convert it to that."""
    takes = parameters(cls)
    annotation = takes[name].annotation
    if annotation is inspect.Parameter.empty:
        return value
    expected = inspect.formatannotation(annotation).strip("'")
    wrong = UserError(f"{name} must be {expected}, not {value!r}")
    # The parser would let None through for any type.
    if value is None:
        if "None" in expected or "Optional" in expected:
            return None
        raise wrong
    # The parser would import and build whatever a mapping names. Only Python code may pass those.
    if "Callable" in expected and "str" in expected.split(" | "):
        if isinstance(value, str):
            return value
        raise UserError(f"{name} must be a name, not {value!r}")
    # 1e6 is a count too.
    if isinstance(value, float) and value.is_integer() and expected in ("int", "int | None"):
        value = int(value)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(cls, skip={x for x in takes if x != name}, fail_untyped=False)
    try:
        return parser.instantiate(parser.parse_object({name: value}))[name]
    except ArgumentError as error:
        raise wrong from error
