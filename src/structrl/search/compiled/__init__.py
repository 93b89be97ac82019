"""A PyTorch simulator as compiled code for one row, so that a search makes no call from Python.

`tracing` runs it once, and has torch break each operation into primitives. `primitives` knows each
as a loop, `program` writes those as Python, and numba compiles that.
"""

from structrl.search.compiled.simulator import CompiledSimulator

__all__ = ["CompiledSimulator"]
