"""From a set of slots to the state that is reasoned about."""

from structrl.filters.attention import PISoftAttention, TopKSemiHard
from structrl.filters.mean_pool import MeanPool
from structrl.filters.pass_through import PassThrough

__all__ = ["MeanPool", "PISoftAttention", "PassThrough", "TopKSemiHard"]
