"""Rewrite the tables and figures of docs/results.md from results/claims."""

import json
import os
from itertools import product
from math import floor, log10

import matplotlib as mpl
from markdown_tables import markdown, rewrite

from claims import RECORDS, ROOT, drawings
from claims.measures import judge, judge_paired, mean_and_margin, runs, values
from claims.questions import ATTENTION, CHANGING, CLAIMS, COLLECT, FILTER, PASS, SCORES, TOP_K
from structrl.analysis.figures import style
from structrl.config import files


def agents(task):
    """Those of the task's sweep."""
    sweep = "changes" if task in CHANGING else task
    return files.read(files.find(f"claims-{sweep}", "sweeps"))["agents"]


def estimate(value, margin):
    """To the margin's second digit, and to four places at most."""
    if not (margin or 0) > 0:
        return f"{value:.3g}".replace("-", "−").replace("inf", "∞")
    places = min(max(1 - floor(log10(margin)), 0), 4)
    return f"{value:.{places}f}&nbsp;±&nbsp;{margin:.{places}f}".replace("-", "−")


def scores(task, measures):
    rows = []
    for agent in agents(task):
        samples = [values(task, agent, measure) for measure in measures]
        cells = [estimate(*mean_and_margin(sample)) if sample else "" for sample in samples]
        rows += [[f"`{agent}`", str(len(runs(task, agent))), *cells]] * any(cells)
    return markdown(["Agent", "Seeds", *(x[0].upper() + x[1:] for x in measures)], rows)


def comparisons(name):
    """For each claim of a table, the two cells that name it, and the samples that it compares."""
    if name == "attention-claims":
        for (claim, pair), agent in product(ATTENTION.items(), (FILTER, TOP_K)):
            yield [claim, f"`{agent}`"], [values(task, agent, measure) for task, measure in pair]
    else:
        task, claims = CLAIMS[name]
        for measure, *pair in claims:
            samples = [values(task, agent, measure) for agent in pair]
            yield ["`{}` > `{}`".format(*pair), measure], samples


def outcome(difference, margin, verdict):
    return [estimate(difference, margin), verdict]


def verdicts(name):
    rows = [cells + outcome(*judge(*samples)) for cells, samples in comparisons(name)]
    headings = ["In", "Difference"] if name in CLAIMS else ["Agent", "Difference in %"]
    return markdown(["Claim", *headings, "Verdict"], rows)


def paired():
    """The claims whose verdict would change."""
    rows = [
        [CLAIMS[name][0] if name in CLAIMS else "attention", *cells, *outcome(*found)]
        for name in (*CLAIMS, "attention-claims")
        for cells, samples in comparisons(name)
        if (found := judge_paired(*samples))[2] != judge(*samples)[2]
    ]
    return markdown(["On", "Claim", "In", "Difference", "Would be"], rows)


def costs():
    found = json.loads((RECORDS / "costs.json").read_text())
    rows = [
        [f"`{name}`", str(cost["runs"]), f"{float(f'{cost["hours"]:.2g}'):,.0f}"]
        for name, cost in found["sweeps"].items()
    ]
    return markdown(["Sweep", "Runs", "Core-hours"], rows) + f"\nOn {found['machine']}.\n"


def table(name):
    if name in SCORES:
        return scores(*SCORES[name])
    return (
        verdicts(name) if name.endswith("-claims") else {"paired": paired, "costs": costs}[name]()
    )


def draw():
    for task in "bigfish", "doorkey", "unlock-pickup", *CHANGING:
        drawings.curves(task, agents(task))
    for task in PASS, COLLECT:
        drawings.levels(task, agents(task))
        drawings.attention(task)
    drawings.predictions("doorkey", ["min-op", "graph-op"])
    drawings.latent_paths("unlock-pickup", agents("unlock-pickup"))


if __name__ == "__main__":
    # An SVG would otherwise hold the time, and random names.
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    with style(), mpl.rc_context({"svg.hashsalt": "results"}):
        draw()
    rewrite(ROOT / "docs" / "results.md", table)
