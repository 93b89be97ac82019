"""The report's numbers."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from structrl.analysis.records import Groups
from structrl.analysis.statistics import Estimate, iqm, probability_of_improvement

Scores = dict[str, dict[str, list[float]]]
"""By task, and then by agent."""


class Table(NamedTuple):
    name: str
    title: str
    caption: str
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]

    def csv(self) -> bytes:
        """An estimate takes three columns. The opening mark tells a spreadsheet of UTF-8."""
        writer = csv.writer(text := io.StringIO())
        header = []
        for name, cell in zip(self.columns, self.rows[0], strict=True):
            header += (
                [name, f"{name} low", f"{name} high"] if isinstance(cell, Estimate) else [name]
            )
        writer.writerow(header)
        for row in self.rows:
            cells = (x for cell in row for x in (cell if isinstance(cell, Estimate) else [cell]))
            writer.writerow(map(_inert, cells))
        return text.getvalue().encode("utf-8-sig")


def tables(groups: Groups) -> list[Table]:
    """Those that have any rows."""
    test = _scores(groups, lambda scores: scores["test"]["mean_return"])
    found = [
        Table(
            "scores",
            "Final scores",
            "The interquartile mean (IQM) over seeds of the final weights' return, played greedily "
            "on the test levels.",
            ("Task", "Agent", "Seeds", "Test return"),
            [(task, agent, len(x), iqm([x])) for task in test for agent, x in test[task].items()],
        ),
        Table(
            "aggregate",
            "Over all tasks",
            "The IQM over tasks and seeds, with as many seeds from each task, for the agents that "
            "have every task. A task whose returns leave [0, 1] is scaled to that range by its "
            "worst and its best run here.",
            ("Agent", "Tasks", "Seeds of each", "Score"),
            list(_aggregate(test)),
        ),
        Table(
            "improvement",
            "Probability of improvement",
            "The chance that a run of one agent beats a run of another, on a task that both have.",
            ("Agent", "Against", "Tasks", "Probability"),
            list(_improvement(test)),
        ),
        Table(
            "gap",
            "Training against test",
            "The IQM of the return on a run's own training levels, and of how far its test return "
            "falls short of that.",
            ("Task", "Agent", "Training return", "Gap"),
            list(_gap(groups)),
        ),
        Table(
            "recovery",
            "Time to recover",
            "The median steps from a change until the training return is back within a tenth of "
            "what it was, and stays there for three lines. ∞ is not before the next change or end. "
            "Seeds that had learned nothing are left out.",
            ("Task", "Agent", "Change at", "Seeds", "Recovered", "Steps"),
            list(_recovery(groups)),
        ),
    ]
    return [table for table in found if table.rows]


def _scores(groups: Groups, measure: Callable[[dict[str, Any]], float | None]) -> Scores:
    found: Scores = {}
    for task, agents in groups.items():
        for agent, records in agents.items():
            values = (measure(record.scores) for record in records if record.scores)
            if known := [value for value in values if value is not None]:
                found.setdefault(task, {})[agent] = known
    return found


def _agents(scores: Scores) -> list[str]:
    return sorted({agent for agents in scores.values() for agent in agents})


def _aggregate(test: Scores) -> Iterator[tuple[Any, ...]]:
    ranges = {}
    for task, agents in test.items():
        every = np.concatenate(list(agents.values()))
        within = every.min() >= 0 and every.max() <= 1
        ranges[task] = (0, 1) if within else (every.min(), np.ptp(every) or 1)
    for agent in _agents(test):
        if len(test) > 1 and all(agent in agents for agents in test.values()):
            seeds = min(len(agents[agent]) for agents in test.values())
            scaled = [
                (np.array(test[task][agent][:seeds]) - low) / span
                for task, (low, span) in ranges.items()
            ]
            yield agent, len(test), seeds, iqm(scaled)


def _improvement(test: Scores) -> Iterator[tuple[Any, ...]]:
    for pair in combinations(_agents(test), 2):
        if shared := [agents for agents in test.values() if agents.keys() >= set(pair)]:
            first, second = ([agents[agent] for agents in shared] for agent in pair)
            yield *pair, len(shared), probability_of_improvement(first, second)


def _gap(groups: Groups) -> Iterator[tuple[Any, ...]]:
    def train(scores: dict[str, Any]) -> Any:
        return scores["train"]["mean_return"] if "train" in scores else None

    gaps = _scores(groups, lambda x: train(x) - x["test"]["mean_return"] if "train" in x else None)
    for task, agents in _scores(groups, train).items():
        for agent, returns in agents.items():
            yield task, agent, iqm([returns]), iqm([gaps[task][agent]])


def _recovery(groups: Groups) -> Iterator[tuple[Any, ...]]:
    for task, agents in groups.items():
        for agent, records in agents.items():
            each = [record.recoveries() for record in records]
            for change in sorted({change for times in each for change in times}):
                times = np.array([times[change] for times in each if change in times])
                if len(times := times[~np.isnan(times)]):
                    recovered = int(np.isfinite(times).sum())
                    yield task, agent, change, len(times), recovered, float(np.median(times))


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
