"""The agents, their learners and their objectives."""

from structrl.agents.muzero_learner import MuZeroLearner
from structrl.agents.objectives import ReconstructionObjective
from structrl.agents.perception import Perception
from structrl.agents.planning import PlanningAgent

__all__ = ["MuZeroLearner", "Perception", "PlanningAgent", "ReconstructionObjective"]
