"""Run directories: start one, resume it, load its agent, evaluate it, sweep many."""

from structrl.runs.opening import evaluate, load
from structrl.runs.resuming import resume
from structrl.runs.starting import train
from structrl.runs.sweeping import sweep

__all__ = ["evaluate", "load", "resume", "sweep", "train"]
