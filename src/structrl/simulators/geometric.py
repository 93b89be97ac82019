"""The one place that imports torch-geometric, which takes seconds."""

from types import SimpleNamespace
from typing import Any, get_type_hints
from unittest.mock import patch

import torch

from structrl.errors import UserError, suggestion

# As it loads, torch-geometric 2.8 scripts two plain classes, and torch 2.16 has no `jit.script`.
with patch.object(torch.jit, "script", lambda cls: cls, create=True):
    import torch_geometric.nn


def _evaluate(annotation: Any, names: dict[str, Any]) -> Any:
    return get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), names)["it"]


# Its own way to read a layer's annotations uses a private function that Python 3.15 has changed.
torch_geometric.inspector.eval_type = _evaluate

MessagePassing = torch_geometric.nn.MessagePassing


def find_layer(name: str) -> type[torch.nn.Module]:
    layers = {
        found: layer
        for found, layer in vars(torch_geometric.nn).items()
        if isinstance(layer, type) and issubclass(layer, MessagePassing)
    }
    if name not in layers:
        raise UserError(f"layer {name!r} is not torch-geometric's. {suggestion(name, layers)}")
    return layers[name]
