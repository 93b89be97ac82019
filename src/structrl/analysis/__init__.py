"""Statistics, pictures, and the report that holds both."""

from structrl.analysis.reporting import report
from structrl.analysis.statistics import Estimate, iqm, probability_of_improvement, recovery_steps

__all__ = ["Estimate", "iqm", "probability_of_improvement", "recovery_steps", "report"]
