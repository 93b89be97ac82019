"""Learned models of the environment."""

from structrl.simulators.action_values import ActionValues
from structrl.simulators.muzero import MuZeroSimulator

__all__ = ["ActionValues", "MuZeroSimulator"]
