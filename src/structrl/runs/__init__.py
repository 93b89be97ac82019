"""Run directories: start one, resume it, load its agent, evaluate it."""

from structrl.runs.opening import evaluate, load
from structrl.runs.resuming import resume
from structrl.runs.starting import train

__all__ = ["evaluate", "load", "resume", "train"]
