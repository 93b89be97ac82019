"""A class's arguments, with annotations that hold no alias and no text."""

import inspect
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any, ForwardRef, TypeAliasType, Union, get_args, get_origin

CONTAINERS = (list, tuple, dict, Sequence, Mapping)
UNIONS = (Union, UnionType)


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The named arguments. What only a type checker imports becomes `Any`."""
    try:
        signature = inspect.signature(cls)
    except NameError:
        # Imported here, since a GPU image's older Python lacks it.
        from annotationlib import Format

        signature = inspect.signature(cls, annotation_format=Format.FORWARDREF)
    names = getattr(inspect.unwrap(inspect.getattr_static(cls, "__init__")), "__globals__", {})
    return {
        name: p.replace(annotation=_spell_out(p.annotation, names))
        for name, p in signature.parameters.items()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in UNIONS else (annotation,)


def _spell_out(annotation: Any, names: dict[str, Any], within: tuple[Any, ...] = ()) -> Any:
    origin, inner = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(origin, str | ForwardRef | TypeAliasType):
        try:
            meant = Any if origin in within else _meaning(origin, inner, names)
        except NameError:
            return Any
        return _spell_out(meant, names, (*within, origin))
    if not inner or origin not in (*UNIONS, *CONTAINERS):
        return annotation
    inner = tuple(_spell_out(x, names, within) for x in inner)
    return reduce(or_, inner) if origin in UNIONS else origin[inner]


def _meaning(
    name: str | ForwardRef | TypeAliasType, arguments: tuple[Any, ...], names: dict[str, Any]
) -> Any:
    if not isinstance(name, TypeAliasType):
        return eval(name if isinstance(name, str) else name.__forward_arg__, names)
    given = dict(zip(name.__type_params__, arguments, strict=False))
    blanks = getattr(name.__value__, "__parameters__", ())
    return name.__value__[tuple(given.get(x, Any) for x in blanks)] if blanks else name.__value__
