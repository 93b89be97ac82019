from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

type Show = Callable[[int, Mapping[str, Any] | None], None]


@contextmanager
def progress_bar(start: int, steps: int, visible: bool) -> Iterator[Show]:
    """Yield a function that takes the step, and a line of metrics when there is a new one.

    Where standard error cannot redraw a bar, as in a cluster's log, each line is printed instead.
    """
    console = Console(stderr=True, quiet=not visible, highlight=False)
    redraws = console.is_terminal or console.is_jupyter
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    started, recent = monotonic(), "-"
    with Progress(*columns, console=console, disable=not redraws, refresh_per_second=2) as bar:
        task = bar.add_task("", total=steps, completed=start)

        def show(step: int, metrics: Mapping[str, Any] | None) -> None:
            nonlocal recent
            if metrics and metrics["return"] is not None:
                recent = f"{metrics['return']:.2f}"
            speed = max(step - start, 1) / max(monotonic() - started, 1e-3)
            left = timedelta(seconds=round(max(steps - step, 0) / speed))
            status = f"{speed:,.0f} steps/s · return {recent} · {left} left"
            bar.update(task, completed=step, description=status)
            if metrics and not redraws:
                console.print(f"step {step:,} of {steps:,} · {status}")

        yield show
