"""Learned models of the environment."""

from structrl.simulators.action_values import ActionValues
from structrl.simulators.graph import KNNGraphPredictor
from structrl.simulators.muzero import MuZeroSimulator
from structrl.simulators.predictor import MLPPredictor

__all__ = ["ActionValues", "KNNGraphPredictor", "MLPPredictor", "MuZeroSimulator"]
