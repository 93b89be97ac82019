"""The global random generators, which anybody's blocks and tasks may draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def capture() -> dict[str, Any]:
    state = {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state(),
    }
    return state | ({"cuda": torch.cuda.get_rng_state_all()} if torch.cuda.is_initialized() else {})


def fingerprint() -> object:
    """Differs after any draw on the CPU."""
    twister: Any = np.random.get_state()
    return random.getstate(), twister[1].tobytes(), twister[2:], torch.get_rng_state().tolist()


def restore(state: dict[str, Any]) -> None:
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words), gauss))
    twister = state["numpy"]["state"]
    key = np.asarray(twister["key"], np.uint32)
    np.random.set_state(state["numpy"] | {"state": twister | {"key": key}})
    torch.set_rng_state(state["torch"])
    torch.cuda.set_rng_state_all(state.get("cuda", [])[: torch.cuda.device_count()])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed them all, and afterwards put them back as they were."""
    before = capture()
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    torch.manual_seed(seed)
    try:
        yield
    finally:
        restore(before)
