"""Stacking an agent, a task and further layers into one recipe."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from structrl.config import files
from structrl.config.annotations import parameters
from structrl.config.builder import build_section
from structrl.config.classes import find_class
from structrl.config.files import Name
from structrl.config.recipe import FORMAT, Key, Recipe, require_format
from structrl.config.tasks import try_task
from structrl.envs.task import register
from structrl.errors import UserError, suggestion
from structrl.training import Settings

PAPER = "paper"
CONDITIONS = (PAPER, "pixels", "grids", "vectors")
MAX_ANCESTORS = 50
SECTIONS = ("agent", "learner", "replay", "bonus", "task", "training", "names")


class Layer(NamedTuple):
    source: str
    data: Any
    condition: str | None = None


def compose(
    agent: Name, task: Name, layers: Sequence[Name] = (), overrides: Mapping[str, Any] = {}
) -> Recipe:
    """Merge the named recipes and then the dotted `overrides`. A later one wins."""
    paper = PAPER in layers
    stack = [*_read(_find(agent, "agent", "agents")), *_task_layers(task)]
    for name in layers:
        if name != PAPER:
            stack += _read(_find(name, "layer", "agents", "tasks", also=[PAPER]))
    labels = {"agent": " + ".join(map(_label, (agent, *layers))), "task": _label(task)}
    stack.insert(0, Layer("", {"names": labels}))
    if paper and not any(layer.condition == PAPER for layer in stack):
        raise UserError(f"none of these recipes has a {PAPER!r} section to switch on")
    for dotted, value in overrides.items():
        for name in reversed(str(dotted).split(".")):
            value = {name: value}
        stack.append(Layer(f"--{dotted}", value))
    conditions: set[str | None] = {None, PAPER} if paper else {None}
    stated = [layer for layer in stack if layer.condition in conditions]
    conditions.add(_observed(_merged(stated, "task", "training")))
    return _merged([layer for layer in stack if layer.condition in conditions], *SECTIONS)


def _label(name: Name) -> str:
    return Path(name).stem if Path(name).suffix in (".yaml", ".yml") else str(name)


def _observed(recipe: Recipe) -> str:
    """The kind of the task's observations."""
    return try_task(recipe, build_section(recipe, "training", Settings))[1].kind


def _merged(stack: list[Layer], *sections: str) -> Recipe:
    recipe = Recipe()
    for source, data, _ in stack:
        if not isinstance(data, dict):
            raise UserError(f"{source}: expected a mapping of keys to values, not {data!r}")
        for name, value in data.items():
            if name not in SECTIONS:
                hint = suggestion(str(name), (*SECTIONS, "extends", *CONDITIONS))
                raise UserError(f"{source}: unknown key {name!r}. {hint}")
            if name in sections:
                _merge(recipe, recipe.data, (name,), value, source)
    return recipe


def _find(
    name: Name, role: str, *kinds: files.Kind, also: Sequence[str] = (), beside: Path = Path()
) -> Path:
    if path := files.find(name, *kinds, beside=beside):
        return path
    if Path(name).suffix in (".yaml", ".yml"):
        raise UserError(f"there is no recipe file {beside / name}")
    hint = suggestion(str(name), files.built_in(*kinds), also)
    raise UserError(f"unknown {role} {str(name)!r}. {hint}")


def _task_layers(task: Name) -> Iterator[Layer]:
    name = str(task)
    register(name)
    is_id = name in gym.registry or (":" in name and not name.endswith((".yaml", ".yml")))
    if is_id:
        return iter([Layer(name, {"task": None}), Layer(name, {"task": {"id": name}})])
    return _read(_find(task, "task", "tasks", also=list(gym.registry)))


def _read(path: Path, children: tuple[Path, ...] = ()) -> Iterator[Layer]:
    """The layers of a file: its parent's, its own, then the sections that have a condition."""
    if path.resolve() in (child.resolve() for child in children):
        raise UserError(f"extends goes in a circle: {' → '.join(map(str, (*children, path)))}")
    if len(children) > MAX_ANCESTORS:
        raise UserError(f"{children[0]}: extends goes through more than {MAX_ANCESTORS} files")
    data = files.read(path)
    require_format(data.pop("format", FORMAT), path)
    source = path.name if path.is_relative_to(files.BUILT_IN) else str(path)
    if (parent := data.pop("extends", None)) is not None:
        try:
            found = _find(str(parent), "recipe", "agents", "tasks", beside=path.parent)
        except UserError as error:
            raise UserError(f"{source}: extends: {error}") from error
        yield from _read(found, (*children, path))
    conditional = {name: data.pop(name) for name in CONDITIONS if name in data}
    yield Layer(source, data)
    for name, section in conditional.items():
        if isinstance(section, str):
            section = files.read(_find(section, "layer", "observations", beside=path.parent))
        yield Layer(f"{source} ({name})", section or {}, name)


def _merge(recipe: Recipe, into: dict[str, Any], key: Key, value: Any, source: str) -> None:
    name, old = key[-1], into.get(key[-1])
    recipe.sources[key] = source
    with recipe.blame(key):
        value = value if isinstance(value, dict) else files.plain(value)
    takes_block = (
        key[:-1] in (("agent",), ("agent", "objectives")) or key == ("bonus",) or _is_block(old)
    )
    if takes_block and isinstance(value, str) and key != ("agent", "objectives"):
        value = {"class_path": value}
    # Objectives have names of the user's choice, so nothing later would notice this slip.
    if key[:-1] == ("agent", "objectives") and name not in into and not _is_block(value):
        raise recipe.error(
            key, f"no such objective, and no class_path. {suggestion(str(name), into)}"
        )
    if not isinstance(value, dict):
        into[name] = value
        return
    if not isinstance(old, dict):
        old = into[name] = {}
    if _is_block(old) or _is_block(value):
        value = _spelled_out(recipe, key, value)
        if _is_block(old) and value.get("class_path", old["class_path"]) != old["class_path"]:
            with recipe.blame(key):
                taken = parameters(find_class(value["class_path"]))
            old["init_args"] = {k: v for k, v in old.get("init_args", {}).items() if k in taken}
    for inner, item in value.items():
        _merge(recipe, old, (*key, inner), item, source)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and "class_path" in value


def _spelled_out(recipe: Recipe, key: Key, block: dict[str, Any]) -> dict[str, Any]:
    """Move arguments that stand beside `class_path` into `init_args`."""
    loose = dict(block)
    named = {"class_path": loose.pop("class_path")} if "class_path" in loose else {}
    arguments = loose.pop("init_args", None) or {}
    if not isinstance(arguments, dict):
        raise recipe.error(key, f"init_args must be a mapping, not {arguments!r}")
    return named | {"init_args": arguments | loose}
