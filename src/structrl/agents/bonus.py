from collections import defaultdict
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn

from structrl.errors import require_at_least

_BUCKETS = 2**22


class NoveltyBonus(nn.Module):
    """A small reward for each observation that is new in its episode.

    Observations must be equal to count as seen, so it suits tasks with symbols or exact frames.

    Args:
        reward: What an observation earns in the first episode that meets it.
        fade: In the n-th episode that meets it, it earns `reward / n**fade`.

    Examples:
        >>> bonus, view = NoveltyBonus(reward=0.5), torch.ones(1, 4)
        >>> [bonus(view, torch.tensor([first])).item() for first in (True, False)]
        [0.5, 0.0]
    """

    def __init__(self, reward: float = 0.005, fade: float = 0.0) -> None:
        super().__init__()
        require_at_least(0, reward=reward, fade=fade)
        self.reward = reward
        self.fade = fade
        self._seen: defaultdict[int, set[int]] = defaultdict(set)
        self._episodes = np.zeros(_BUCKETS, np.int32)

    def forward(self, observation: Tensor, first: Tensor) -> Tensor:
        """Score the next observation `[B,…]` of each row. `first[B]` marks a new episode's."""
        bonus = np.zeros(len(first), np.float32)
        rows = zip(observation.numpy(force=True), first.tolist(), strict=True)
        for row, (view, is_first) in enumerate(rows):
            seen, key = self._seen[row], crc32(view.tobytes()) % _BUCKETS
            if is_first:
                seen.clear()
            if key not in seen:
                seen.add(key)
                self._episodes[key] += 1
                bonus[row] = self.reward / self._episodes[key].item() ** self.fade
        return torch.from_numpy(bonus).to(first.device)

    def get_extra_state(self) -> dict[str, Any]:
        met = np.flatnonzero(self._episodes)
        seen = {row: sorted(keys) for row, keys in self._seen.items()}
        counts = torch.from_numpy(self._episodes[met])
        return {"seen": seen, "met": torch.from_numpy(met), "counts": counts}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._seen = defaultdict(set, {row: set(keys) for row, keys in state["seen"].items()})
        self._episodes[:] = 0
        self._episodes[state["met"].numpy()] = state["counts"].numpy()


class HashBonus(NoveltyBonus):
    """`NoveltyBonus` for observations that never recur exactly: similar ones count as the same.

    An observation is known by which side of `bits` random planes it is on (Tang et al.,
    #Exploration: A Study of Count-Based Exploration for Deep Reinforcement Learning).

    Examples:
        >>> bonus, view = HashBonus(reward=0.5), torch.ones(1, 4)
        >>> [bonus(view, torch.tensor([first])).item() for first in (True, False)]
        [0.5, 0.0]
    """

    def __init__(self, reward: float = 0.005, fade: float = 0.5, bits: int = 16) -> None:
        super().__init__(reward, fade)
        require_at_least(1, bits=bits)
        self.bits = bits
        self._planes: Tensor | None = None

    def forward(self, observation: Tensor, first: Tensor) -> Tensor:
        flat = observation.reshape(len(observation), -1).float()
        if self._planes is None:
            self._planes = torch.randn(flat.shape[1], self.bits, device=flat.device)
        return super().forward(flat @ self._planes > 0, first)

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"planes": self._planes}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self._planes = state["planes"]
