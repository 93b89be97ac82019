"""Run directories: start one, load its agent, evaluate it."""

from structrl.runs.opening import evaluate, load
from structrl.runs.starting import train

__all__ = ["evaluate", "load", "train"]
