"""YAML as recipes are written in it, within limits."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_VALUES = 20_000


class Loader(yaml.SafeLoader):
    """Refuses a repeated key, and a key with nothing after it changes nothing."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._depth = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        _require(self._depth <= MAX_DEPTH, f"it nests deeper than {MAX_DEPTH} levels", mark)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            inner = [self._extents[child] for child in _children(node)]
            values = 1 + sum(values for values, _ in inner)
            self._extents[node] = values, 1 + max((depth for _, depth in inner), default=0)
        _require(node in self._extents, "an alias stands inside what it names", mark)
        values, depth = self._extents[node]
        _require(values <= MAX_VALUES, f"it holds more than {MAX_VALUES:,} values", mark)
        _require(depth <= MAX_DEPTH, f"it nests deeper than {MAX_DEPTH} levels", mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            _require(str(key.value) not in seen, f"{key.value!r} is repeated", key.start_mark)
            seen.add(str(key.value))
        node.value = [(key, value) for key, value in node.value if not _is_blank(value)]
        return super().construct_mapping(node, deep)


class Dumper(yaml.SafeDumper):
    """Quotes the text that `Loader` would take for a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _is_blank(node: yaml.Node) -> bool:
    return bool(node.tag.endswith(":null") and node.value == "")


def _require(holds: bool, problem: str, mark: Any) -> None:
    if not holds:
        raise yaml.MarkedYAMLError(None, None, problem, mark)


# YAML 1.1 reads 1e-3 as text.
for _dialect in (Loader, Dumper):
    _dialect.add_implicit_resolver(
        "tag:yaml.org,2002:float",
        re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"),
        "+-.0123456789",
    )
