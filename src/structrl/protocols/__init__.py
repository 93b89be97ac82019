"""What each kind of block takes and returns.

    perception       observation → encoder → tokens → slots? → filter? → a set
    planning agent   perception → simulator ⇄ search → action
    belief agent     perception, last action, last reward → belief → Q-values → action

A block is a plain `torch.nn.Module`. It fits by having a protocol's methods, and inherits nothing.
Tensors are batch-first: B batch, T time, N set size, K slots, Q queries, D width, A actions.
"""

from structrl.protocols.base import Block, State
from structrl.protocols.belief import Belief, Carry, Graph, History, Predictor, Values
from structrl.protocols.learning import Batch, Bonus, Fit, Model, Objective, Report, Targets, Trace
from structrl.protocols.perception import (
    Decoder,
    Encoder,
    Filter,
    Filtered,
    Percept,
    Reconstruction,
    SlotBinder,
    Slots,
)
from structrl.protocols.planning import Plan, Prediction, Search, Simulator, Transition

__all__ = [
    "Batch",
    "Belief",
    "Block",
    "Bonus",
    "Carry",
    "Decoder",
    "Encoder",
    "Filter",
    "Filtered",
    "Fit",
    "Graph",
    "History",
    "Model",
    "Objective",
    "Percept",
    "Plan",
    "Prediction",
    "Predictor",
    "Reconstruction",
    "Report",
    "Search",
    "Simulator",
    "SlotBinder",
    "Slots",
    "State",
    "Targets",
    "Trace",
    "Transition",
    "Values",
]
