"""Batched tree search."""

from structrl.search.compiled import CompiledSimulator
from structrl.search.greedy import Greedy
from structrl.search.gumbel_mcts import GumbelMCTS
from structrl.search.inspection import Forest
from structrl.search.mcts import MCTS

__all__ = ["MCTS", "CompiledSimulator", "Forest", "Greedy", "GumbelMCTS"]
