"""The report: one HTML file that needs nothing else."""

import re
from base64 import b64encode
from collections.abc import Iterable
from math import isinf
from mimetypes import types_map
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from structrl.analysis.curves import learning_curves
from structrl.analysis.figures import Picture, style
from structrl.analysis.pictures import pictures
from structrl.analysis.records import Groups, Record, gather
from structrl.analysis.statistics import Estimate
from structrl.analysis.tables import tables
from structrl.config.files import Name
from structrl.errors import UserError
from structrl.runs.opening import open_run, torch_threads
from structrl.runs.storage import write, writing

MAX_GALLERIES = 6
_SIGNATURE = b'<meta name="generator" content="structrl">'


def report(
    *runs: Name, out: Name | None = None, export: Name | None = None, allow: Iterable[str] = ()
) -> Path:
    """Write a report on runs, and return its path.

    Args:
        runs: Runs' directories, or folders that hold them, such as a sweep's.
        out: The file. By default `report.html`, within the folder if only one is given.
        export: A folder for each figure as PDF and each table as CSV. The page holds them too.
        allow: As for `load`.
    """
    default = Path(runs[0] if len(runs) == 1 else "", "report.html")
    path = Path(default if out is None else out).expanduser()
    with writing(path):
        if path.exists() and _SIGNATURE not in path.read_bytes()[:1000]:
            raise UserError(f"{path} is no report, so it is not written over")
    notes: list[str] = []
    allow = [allow] if isinstance(allow, str) else list(allow)
    groups = gather(runs, allow, notes)
    agents = sorted({agent for agents in groups.values() for agent in agents})
    with style():
        curves = [learning_curves(task, groups[task], agents) for task in groups]
        galleries = _galleries(groups, allow, notes)
    found = tables(groups)
    count = sum(len(records) for agents in groups.values() for records in agents.values())
    page = _template().render(
        runs=count, agents=agents, curves=curves, tables=found, galleries=galleries, notes=notes
    )
    files = {path: page.encode()}
    if export is not None:
        named = {f"{table.name}.csv": table.csv() for table in found}
        drawn = [*curves, *(x for _, _, gallery in galleries for x in gallery)]
        for number, figure in enumerate(drawn, 1):
            named |= {f"{number:02}-{figure.name}.{x}": data for x, data in figure.files.items()}
        files |= {Path(export).expanduser() / _safe(name): data for name, data in named.items()}
    for target, content in files.items():
        with writing(target.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
        write(target, content)
    return path


def _galleries(
    groups: Groups, allow: list[str], notes: list[str]
) -> list[tuple[str, Record, list[Picture]]]:
    """Pictures of the first scored seed of each agent on each task, as far as they fit."""
    each = [records for agents in groups.values() for records in agents.values()]
    firsts = [first for x in each if (first := next((run for run in x if run.scores), None))]
    # Every agent gets its turn before any gets a second.
    turns = [sum(x.agent == run.agent for x in firsts[:n]) for n, run in enumerate(firsts)]
    chosen = [firsts[n] for n in sorted(range(len(firsts)), key=turns.__getitem__)]
    if len(chosen) > MAX_GALLERIES:
        notes.append(f"Only {MAX_GALLERIES} runs have pictures. For another's, report on it alone.")
    galleries = []
    for record in chosen[:MAX_GALLERIES]:
        try:
            experiment, step = open_run(record.run, allow)
            with torch_threads(experiment.settings.threads):
                drawn = pictures(experiment, step)
            galleries.append((f"{record.agent} on {record.task}", record, drawn))
        # Anybody's task or block may fail to be drawn, and the other runs must not pay for it.
        except Exception as error:
            notes.append(f"{record.run.path} has no pictures: {error!r}")
    return galleries


def _template() -> Any:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embedded": _embedded, "number": _number, "safe_name": _safe}
    environment.tests["estimate"] = lambda cell: isinstance(cell, Estimate)
    return environment.get_template("report.html")


def _embedded(content: bytes, suffix: str) -> str:
    return f"data:{types_map[f'.{suffix}']};base64,{b64encode(content).decode()}"


def _number(value: float) -> str:
    if isinf(value):
        return "∞"
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}".replace("-", "−")
    return (f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}").replace("-", "−")


def _safe(name: str) -> str:
    return re.sub(r"[^\w.=-]", "-", name)
