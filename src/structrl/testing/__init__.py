"""Property checks for anybody's blocks.

    check_filter(lambda dim: MyFilter(dim))

Each `check_…` takes a function that builds the block at a given width. It raises `AssertionError`
with the name of the first property that fails, and the smallest input on which it does.
"""

from structrl.testing import strategies
from structrl.testing.kinds import (
    check_belief,
    check_decoder,
    check_encoder,
    check_filter,
    check_predictor,
    check_search,
    check_simulator,
    check_slots,
    checks,
)
from structrl.testing.subject import Check

__all__ = [
    "Check",
    "check_belief",
    "check_decoder",
    "check_encoder",
    "check_filter",
    "check_predictor",
    "check_search",
    "check_simulator",
    "check_slots",
    "checks",
    "strategies",
]
