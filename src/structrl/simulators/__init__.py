"""Learned models of the environment."""

from structrl.simulators.action_values import ActionValues
from structrl.simulators.controls import MatchedMLPPredictor, RandomGraphPredictor
from structrl.simulators.graph import KNNGraphPredictor
from structrl.simulators.muzero import MuZeroSimulator
from structrl.simulators.predictor import MLPPredictor
from structrl.simulators.recurrent import GRUSimulator

__all__ = [
    "ActionValues",
    "GRUSimulator",
    "KNNGraphPredictor",
    "MLPPredictor",
    "MatchedMLPPredictor",
    "MuZeroSimulator",
    "RandomGraphPredictor",
]
