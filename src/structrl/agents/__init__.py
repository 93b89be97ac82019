"""The agents, their learners and their objectives."""

from structrl.agents.agent import Agent
from structrl.agents.belief import BeliefAgent
from structrl.agents.bonus import HashBonus, NoveltyBonus
from structrl.agents.learner import Learner
from structrl.agents.muzero_learner import MuZeroLearner
from structrl.agents.objectives import (
    LatentObjective,
    ObservationObjective,
    ReconstructionObjective,
    RewardObjective,
)
from structrl.agents.perception import Perception
from structrl.agents.planning import PlanningAgent
from structrl.agents.q_network import DuelingQNetwork, QNetwork
from structrl.agents.r2d2_learner import R2D2Learner

__all__ = [
    "Agent",
    "BeliefAgent",
    "DuelingQNetwork",
    "HashBonus",
    "LatentObjective",
    "Learner",
    "MuZeroLearner",
    "NoveltyBonus",
    "ObservationObjective",
    "Perception",
    "PlanningAgent",
    "QNetwork",
    "R2D2Learner",
    "ReconstructionObjective",
    "RewardObjective",
]
