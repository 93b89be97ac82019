"""The files of a run."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from zlib import crc32

import torch
from filelock import FileLock, Timeout
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from structrl.config import files
from structrl.config.classes import foreign_modules
from structrl.config.recipe import FORMAT, require_format
from structrl.errors import UserError
from structrl.runs.checkpoint import Checkpoint
from structrl.runs.storage import (
    PARTIAL,
    host_copy,
    put_together,
    reading,
    take_apart,
    write,
    writing,
)


class RunDirectory:
    def __init__(self, path: files.Name, patience: float = 0) -> None:
        """`patience` is the seconds to wait for another process to let go."""
        self._patience = patience
        self.path = Path(path).expanduser()
        self.recipe = self.path / "recipe.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.weights = self.path / "agent.safetensors"
        self.scores = self.path / "scores.json"
        self.checkpoint = Checkpoint(self.path / "checkpoint")
        self._lock = self.path / ".lock"

    @classmethod
    def unused(cls, name: str) -> "RunDirectory":
        """Claim the first of runs/NAME, runs/NAME-2, … that does not exist."""
        for number in count(1):
            path = Path("runs", name if number == 1 else f"{name}-{number}")
            with writing(path), suppress(FileExistsError):
                path.mkdir(parents=True)
                break
        return cls(path)

    def require_empty(self) -> None:
        # These are all that a process leaves if it is killed while it starts.
        ours = {self._lock.name, self.recipe.name + PARTIAL}
        if self.path.exists() and (
            not self.path.is_dir() or any(path.name not in ours for path in self.path.iterdir())
        ):
            hint = ". To go on with it: structrl resume" if self.recipe.exists() else ""
            raise UserError(
                f"{self.path} is in use, and a run is never written over anything{hint}"
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock, however this one ends."""
        lock = FileLock(self._lock)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(self._patience)
            except Timeout:
                raise UserError(f"{self.path} is in use by another process") from None
        try:
            yield
        finally:
            lock.release()

    def write_recipe(self, recipe: dict[str, Any]) -> None:
        write(self.recipe, files.dump({"format": FORMAT} | recipe).encode())

    def read_recipe(self) -> dict[str, Any]:
        if not self.recipe.is_file():
            raise UserError(f"{self.path} is not a run: it has no {self.recipe.name}")
        recipe = files.read(self.recipe)
        require_format(recipe.pop("format", None), self.recipe)
        return recipe

    def command(self, verb: str) -> str:
        """What to type to open this run, which its user trusts."""
        allow = (f"--allow={module}" for module in foreign_modules(self.read_recipe()))
        return shlex.join(["structrl", verb, str(self.path), *allow])

    def log(self, line: str) -> None:
        with writing(self.metrics), self.metrics.open("ab") as file:
            file.write(line.encode())

    def read_metrics(self) -> list[dict[str, Any]]:
        with reading(self.metrics):
            # A run that is under way may be in the middle of its last line.
            lines = map(json.loads, self.metrics.read_text("utf-8").split("\n")[:-1])
            return [line | {"step": int(line["step"])} for line in lines]

    def save_weights(self, agent: nn.Module, step: int) -> None:
        state = agent.state_dict()
        weights = {name: host_copy(x) for name, x in state.items() if isinstance(x, Tensor)}
        extra = take_apart({name: x for name, x in state.items() if name not in weights}, weights)
        # One key, since several would be written in a random order.
        about = json.dumps({"step": step, "crc32": _checksum(weights), "extra": json.dumps(extra)})
        write(self.weights, save(weights, {"structrl": about}))

    def describe_weights(self) -> dict[str, int]:
        """Their `step` and `crc32`."""
        with reading(self.weights), safe_open(self.weights, "pt") as file:
            return _about(file)

    def load_weights(self, agent: nn.Module) -> int:
        """Load the latest weights into `agent`, and return the step at which they were saved."""
        with reading(self.weights):
            with safe_open(self.weights, "pt") as file:
                about, extra = _about(file), json.loads(file.metadata()["structrl"])["extra"]
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if about["crc32"] != _checksum(weights):
                raise ValueError("its checksum is wrong")
            weights |= put_together(extra, weights)
        try:
            agent.load_state_dict(weights)
        except RuntimeError as error:
            raise UserError(f"{self.weights} does not fit {self.recipe}: {error}") from error
        return about["step"]


def _about(file: Any) -> dict[str, int]:
    about = json.loads(file.metadata()["structrl"])
    return {name: int(about[name]) for name in ("step", "crc32")}


def _checksum(weights: Mapping[str, Tensor]) -> int:
    total = 0
    for name in sorted(weights):
        total = crc32(weights[name].flatten().view(torch.uint8).numpy().data, total)
    return total
