"""Metrics for TensorBoard."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from structrl.errors import UserError
from structrl.runs.storage import writing


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise UserError("training.tensorboard needs the extra 'tensorboard'")


@contextmanager
def board(folder: Path, earlier: list[str]) -> Iterator[Callable[[str], None]]:
    """Yield a function that logs a line of metrics. `earlier` lines replace what was there."""
    from torch.utils.tensorboard import SummaryWriter

    def log(line: str) -> None:
        metrics = json.loads(line)
        for name, value in metrics.items():
            if isinstance(value, int | float) and name != "step":
                writer.add_scalar(name, value, metrics["step"])

    with writing(folder):
        for path in folder.glob("events.out.tfevents.*"):
            path.unlink()
        writer = SummaryWriter(str(folder), flush_secs=10)
    with closing(writer):
        for line in earlier:
            log(line)
        yield log
