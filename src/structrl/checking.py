"""`structrl check`: from a class's name to a table of its properties."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from structrl.config.annotations import parameters
from structrl.config.builder import build_class
from structrl.config.classes import convert, find_class
from structrl.errors import UserError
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

    def sizes(dim: int) -> dict[str, Any]:
        shape = (_SET, dim) if kind == "simulator" else _IMAGE
        usual = {"dim": dim, "input_dim": dim, "simulations": dim, "actions": 3, "output_dim": 5}
        return {name: x for name, x in (usual | {"shape": shape}).items() if name not in given}

    def build(dim: int) -> Any:
        others = {name: x for name, x in given.items() if name not in options}
        return build_class(cls, others, **sizes(dim) | options)

    if missing := sorted(required - {*sizes(8), *options, *given}):
        raise UserError(f"{cls.__name__} needs {missing[0]!r}. Pass --set {missing[0]}=VALUE")
    build(8)

    table, failures = Table("Property", "Result", title=Text(f"{class_path} as {kind}")), []
    for check in checks(kind, build, **options):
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
