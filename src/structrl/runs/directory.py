"""The files of a run."""

import json
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_model, save_model
from torch import nn

from structrl.config import files
from structrl.errors import UserError


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.recipe = path / "recipe.yaml"
        self.metrics = path / "metrics.jsonl"
        self.weights = path / "agent.safetensors"

    @classmethod
    def unused(cls, name: str) -> "RunDirectory":
        """The first of runs/NAME, runs/NAME-2, … that does not exist."""
        paths = (Path("runs", name if n == 1 else f"{name}-{n}") for n in count(1))
        return cls(next(path for path in paths if not path.exists()))

    def require_empty(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise UserError(f"{self.path} is in use, and a run is never written over anything")

    def start(self, recipe: dict[str, Any]) -> None:
        text = files.dump(recipe)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs that start at once only one gets the directory.
            with self.recipe.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise UserError(f"cannot start a run in {self.path}: {error}") from error

    def log(self, metrics: dict[str, Any]) -> None:
        with self.metrics.open("a", encoding="utf-8") as file:
            print(json.dumps(metrics), file=file)

    def save_weights(self, agent: nn.Module, step: int) -> None:
        partial = self.weights.with_suffix(".partial")
        save_model(agent, str(partial), {"step": str(step)})
        # Safetensors lets only the owner read, and a run is for sharing.
        shutil.copymode(self.recipe, partial)
        partial.replace(self.weights)

    def read_recipe(self) -> dict[str, Any]:
        if not self.recipe.is_file():
            raise UserError(f"{self.path} is not a run: it has no {self.recipe.name}")
        return files.read(self.recipe)

    def load_weights(self, agent: nn.Module) -> int:
        """Load the latest weights into `agent`, and return the step at which they were saved."""
        try:
            load_model(agent, self.weights)
            with safe_open(self.weights, "pt") as file:
                step = (file.metadata() or {}).get("step", "")
        except (OSError, RuntimeError, SafetensorError) as error:
            raise UserError(f"cannot load {self.weights}: {error}") from error
        if not step.isdecimal():
            raise UserError(f"cannot load {self.weights}: its metadata names no step")
        return int(step)
