"""The one place that imports torch-geometric, which takes seconds."""

from unittest.mock import patch

import torch

from structrl.errors import UserError, suggestion

# As it loads, torch-geometric 2.8 scripts two plain classes, and torch 2.16 has no `jit.script`.
with patch.object(torch.jit, "script", lambda cls: cls, create=True):
    import torch_geometric.nn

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
