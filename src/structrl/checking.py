"""`structrl check`: from a class's name to a table of its properties."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from structrl.config.classes import convert, find_class, parameters
from structrl.errors import UserError, suggestion
from structrl.testing import checks

_IMAGE, _GRID, _SET = (3, 64, 64), (7, 7, 3), 4


def check_class(class_path: str, kind: str, given: Mapping[str, Any]) -> bool:
    """Print how a class, built with `given` and the sizes that it takes, fares. True if sound."""
    cls = find_class(class_path)
    takes = parameters(cls)
    required = {name for name, parameter in takes.items() if parameter.default is parameter.empty}
    options: dict[str, Any] = {}
    if kind == "encoder":
        options = {"shape": _GRID, "symbols": (11, 6, 3) * 49} if "symbols" in required else {}
        for name in given.keys() & {"shape", "symbols"}:
            options[name] = convert(name, tuple[int, ...], given[name])

    def arguments(dim: int) -> dict[str, Any]:
        sizes = {"dim": dim, "input_dim": dim, "simulations": dim, "actions": 3, "output_dim": 5}
        sizes_and_shape = {**sizes, "shape": (_SET, dim) if kind == "simulator" else _IMAGE}
        return {name: x for name, x in (sizes_and_shape | options).items() if name in takes} | {
            name: x for name, x in given.items() if name not in options
        }

    if unknown := sorted(arguments(8).keys() - takes):
        hint = suggestion(unknown[0], takes)
        raise UserError(f"{cls.__name__} has no argument {unknown[0]!r}. {hint}")
    if missing := sorted(required - arguments(8).keys()):
        raise UserError(f"{cls.__name__} needs {missing[0]!r}. Pass --set {missing[0]}=VALUE")

    for name in given.keys() - options:
        convert(name, takes[name].annotation, given[name])
    cls(**arguments(8))

    table, failures = Table("Property", "Result", title=Text(f"{class_path} as {kind}")), []
    for check in checks(kind, lambda dim: cls(**arguments(dim)), **options):
        try:
            check()
            table.add_row(check.__name__, Text("pass", "green"))
        except AssertionError as error:
            failures.append(str(error))
            table.add_row(check.__name__, Text("FAIL", "bold red"))
            if check.__name__ == "shapes":
                table.caption = "The other properties wait on this one."
                break
    Console().print(table)
    for failure in failures:
        print(f"\n{failure}")
    return not failures
