from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from structrl.training.episodes import Episode, mean_return, success_rate


class Tally:
    """What has happened since the last line of metrics."""

    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        self._losses: dict[str, list[Tensor]] = defaultdict(list)

    def add_losses(self, losses: Mapping[str, Tensor]) -> None:
        for name, loss in losses.items():
            self._losses[name].append(loss)

    def means(self) -> dict[str, float | None]:
        return {
            "episodes": len(self.episodes),
            "return": mean_return(self.episodes) if self.episodes else None,
            "success_rate": success_rate(self.episodes),
            **{name: torch.stack(seen).mean().item() for name, seen in self._losses.items()},
        }

    def state_dict(self) -> dict[str, Any]:
        losses = {name: torch.stack(seen) for name, seen in self._losses.items()}
        return {"episodes": self.episodes, "losses": losses}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self.episodes = list(map(Episode._make, state["episodes"]))
        self._losses.update({name: list(x.to(device)) for name, x in state["losses"].items()})
