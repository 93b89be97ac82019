"""Batched tree search."""

from structrl.search.greedy import Greedy
from structrl.search.mcts import MCTS

__all__ = ["MCTS", "Greedy"]
