"""The training loop and evaluation, on objects that are already built."""

from structrl.training.evaluation import Evaluation, evaluate, play
from structrl.training.loop import Trainer
from structrl.training.settings import Settings

__all__ = ["Evaluation", "Settings", "Trainer", "evaluate", "play"]
