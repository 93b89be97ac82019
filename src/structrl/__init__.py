"""Typed, interchangeable PyTorch blocks for structured reinforcement learning.

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from structrl import errors as errors

if TYPE_CHECKING:
    from structrl.agents import *  # noqa: F403
    from structrl.analysis import report as report
    from structrl.encoders import *  # noqa: F403
    from structrl.filters import *  # noqa: F403
    from structrl.replay import *  # noqa: F403
    from structrl.runs import *  # noqa: F403
    from structrl.search import *  # noqa: F403
    from structrl.simulators import *  # noqa: F403
else:
    from structrl.catalog import PACKAGE_OF

    __all__ = list(PACKAGE_OF)

    def __getattr__(name: str) -> object:
        if name not in PACKAGE_OF:
            raise AttributeError(f"module 'structrl' has no attribute {name!r}")
        return getattr(import_module(f"structrl.{PACKAGE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
