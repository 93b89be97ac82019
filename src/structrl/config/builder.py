"""Building one object from its place in a recipe."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from inspect import isclass
from typing import Any, get_origin

from torch import nn

from structrl import protocols
from structrl.config.annotations import alternatives, parameters
from structrl.config.classes import convert, find_class
from structrl.config.files import plain
from structrl.config.recipe import Key, Recipe, RecipeError
from structrl.errors import UserError, suggestion


class Misfit(RecipeError):
    """A block that cannot be built in its place."""


def build_block(recipe: Recipe, key: Key, spec: Any, kind: Any, **known: Any) -> tuple[Any, Any]:
    """Build the `kind` of block that `spec` describes, giving it what it takes of `known`.

    Return the block, and `spec` with every default written out.
    """
    if isinstance(spec, str):
        spec = {"class_path": spec}
    if not isinstance(spec, dict):
        raise recipe.error(key, f"expected a block with a class_path, not {spec!r}")
    require_known(recipe, key, spec, ("class_path", "init_args"))
    if "class_path" not in spec:
        raise recipe.error(key, "a block needs a class_path")
    with recipe.blame(key, ("class_path",)):
        cls = find_class(spec["class_path"], recipe.trusted)
    if not _can_be(cls, kind):
        problem = f"{cls.__name__} is no {kind.__name__}"
        raise recipe.error(key, problem, ("class_path",))
    given = spec.get("init_args") or {}
    block, arguments = _construct(recipe, key, ("init_args",), cls, given, known)
    return block, {"class_path": spec["class_path"], "init_args": arguments}


def build_section[Section](recipe: Recipe, name: str, cls: type[Section]) -> Section:
    """Build the dataclass of a section that has no `class_path`."""
    section: Section = _construct(recipe, (name,), (), cls, recipe.data.get(name) or {}, {})[0]
    return section


def build_class(cls: type, given: dict[str, Any], **known: Any) -> Any:
    """Build a class from values that no recipe holds, as a recipe would."""
    return _construct(Recipe(), (), ("init_args",), cls, given, known)[0]


def require_known(recipe: Recipe, key: Key, given: Any, names: Iterable[str]) -> None:
    if not isinstance(given, dict):
        raise recipe.error(key, f"expected a mapping of keys to values, not {given!r}")
    for name in given:
        if name not in names:
            problem = f"unknown key {name!r}. {suggestion(str(name), names)}"
            raise recipe.error(key, problem, (name,))


def _construct(
    recipe: Recipe, key: Key, under: Key, cls: type, given: Any, known: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    takes = parameters(cls)
    free = {name: parameter for name, parameter in takes.items() if name not in known}
    if not under or not isinstance(given, dict):
        require_known(recipe, key, given, free)
    for name in given:
        if name in takes and name not in free:
            problem = f"{name} follows from the rest of the recipe, so leave it out"
            raise recipe.error(key, problem, (*under, name))
        if name not in takes:
            hint = suggestion(str(name), free, also=("class_path", "init_args"))
            problem = f"{cls.__name__} has no argument {name!r}. {hint}"
            raise recipe.error(key, problem, (*under, name))

    arguments = {name: value for name, value in known.items() if name in takes}
    written: dict[str, Any] = {}
    for name, parameter in free.items():
        # A run's recipe states each default, and `size: int = None` must still open.
        if name not in given or given[name] is parameter.default is None:
            if parameter.default is parameter.empty:
                raise Misfit(recipe.error(key, f"{cls.__name__} needs the argument {name!r}"))
            # Only a default that would be read back as it is may be written out.
            with suppress(UserError):
                stated, default = plain(parameter.default), parameter.default
                if default is None or repr(convert(name, parameter.annotation, stated)) == repr(
                    default
                ):
                    written[name] = stated
        elif (kind := _block_kind(parameter.annotation)) and given[name] is not None:
            sizes = known | getattr(cls, "inner_sizes", dict)(known)
            arguments[name], written[name] = build_block(
                recipe, (*key, *under, name), given[name], kind, **sizes
            )
        else:
            written[name] = given[name]
            with recipe.blame(key, under):
                arguments[name] = _argument(recipe, name, parameter.annotation, given[name])
    with recipe.blame(key, under):
        try:
            return cls(**arguments), written
        except UserError as error:
            # A complaint that opens with an argument is about that, not the block's place.
            if str(error).split()[0] in takes or not under:
                raise
            problem = str(error) if cls.__name__ in str(error) else f"{cls.__name__}: {error}"
            raise Misfit(recipe.error(key, problem, ("class_path",))) from error
        except (AssertionError, MemoryError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"{cls.__name__} cannot be built: {error}") from error


def _argument(recipe: Recipe, name: str, annotation: Any, value: Any) -> Any:
    """Data, or a module's class where one is asked for. Never any other callable."""
    options = alternatives(annotation)
    takes_class = any((get_origin(option) or option) in (type, Callable) for option in options)
    if takes_class and isinstance(value, str) and str not in options:
        cls = find_class(value, recipe.trusted)
        if not issubclass(cls, nn.Module):
            raise UserError(f"{name} can name only a torch module's class, not {value}")
        return cls
    return convert(name, annotation, value)


def _block_kind(annotation: Any) -> Any:
    """The protocol or the class of module that an argument takes, if it takes a block."""
    for option in alternatives(annotation):
        if _is_protocol(option) or (isclass(option) and issubclass(option, nn.Module)):
            return option
    return None


def _is_protocol(annotation: Any) -> bool:
    return isclass(annotation) and annotation.__module__.startswith(protocols.__name__)


def _can_be(cls: type, kind: Any) -> bool:
    if not _is_protocol(kind):
        return issubclass(cls, kind)
    methods = [name for name in vars(kind) if not name.startswith("_")]
    return issubclass(cls, nn.Module) and all(hasattr(cls, name) for name in methods)
