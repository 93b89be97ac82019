from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from structrl.analysis.figures import Picture, picture
from structrl.analysis.records import Record
from structrl.analysis.statistics import iqm

_POINTS = 100
_DASHES = ("-", "--", ":", "-.")


def learning_curves(task: str, agents: dict[str, list[Record]], order: list[str]) -> Picture:
    """One task's. An agent's place in `order` gives it the same colour in every figure."""
    figure = Figure((5.6, 3.2 + 0.2 * len(agents)))
    axes = figure.subplots()
    axes.set(title=task, xlabel="environment steps", ylabel="training return")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend: dict[str, Any] = {}
    for agent, records in agents.items():
        finished = [record for record in records if record.finished]
        curves = [curve for record in finished or records if len((curve := record.curve())[0])]
        if not curves:
            continue
        # Only where every seed has got to, or the curve would jump as seeds drop out.
        last = min(steps[-1] for steps, _ in curves)
        first = min(max(steps[0] for steps, _ in curves), last)
        grid = np.unique(np.linspace(first, last, _POINTS))
        middle, low, high = iqm([[np.interp(grid, *curve) for curve in curves]])
        turn, colour = divmod(order.index(agent), 10)
        look: Any = {"linestyle": _DASHES[turn % 4], "marker": "o" if len(grid) == 1 else ""}
        label = f"{agent} · {len(curves)} seed" + "s" * (len(curves) > 1)
        label += " · unfinished" * (not finished)
        label += " · too few for an interval" * (low is None)
        (legend[label],) = axes.plot(grid, middle, color=f"C{colour}", **look)
        if low is not None:
            axes.fill_between(grid, low, high, color=f"C{colour}", alpha=0.18, linewidth=0)
    changes = {at for records in agents.values() for x in records for at, _ in x.changes()}
    for change in changes:
        legend["the task changes"] = axes.axvline(change, color="0.5", linestyle="--", linewidth=1)
    if legend:
        labels = [fill(label, 64) for label in legend]
        figure.legend(legend.values(), labels, loc="outside lower center")
    else:
        axes.text(0.5, 0.5, "No episode has ended", ha="center", transform=axes.transAxes)
    return picture(f"curves-{task}", f"Learning curves on {task}", figure, "svg")
