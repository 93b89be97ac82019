from collections.abc import Mapping
from typing import Any

from torch import Tensor

from structrl.training.episodes import Episode, mean_return, success_rate


class Tally:
    """What has happened since the last line of metrics."""

    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        self._losses: dict[str, list[float]] = {}
        """Each one's sum and count. Small tensors, if kept, would splinter the heap."""

    def add_losses(self, losses: Mapping[str, Tensor]) -> None:
        for name, loss in losses.items():
            total, count = self._losses.get(name, (0, 0))
            self._losses[name] = [total + loss.item(), count + 1]

    def means(self) -> dict[str, float | None]:
        return {
            "episodes": len(self.episodes),
            "return": mean_return(self.episodes) if self.episodes else None,
            "success_rate": success_rate(self.episodes),
            **{name: total / count for name, (total, count) in self._losses.items()},
        }

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": self.episodes, "losses": self._losses}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episodes = list(map(Episode._make, state["episodes"]))
        self._losses = state["losses"]
