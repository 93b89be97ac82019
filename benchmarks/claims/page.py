"""Rewrite the tables and figures of docs/results.md from results/claims."""

import json
import os
from math import floor, log10

import matplotlib as mpl
from markdown_tables import markdown, rewrite

from claims import RECORDS, ROOT, drawings
from claims.measures import judge, mean_and_margin, runs, values
from structrl.analysis.figures import style
from structrl.config import files

FILTER, TOP_K, NO_FILTER = (f"partial-reasoning{end}" for end in ("", "-topk", "-nofilter"))
TEST, SOONER, ERROR = "test return", "mean return while training", "prediction error"
VERDICT = ["Claim", "In", "Difference", "Verdict"]
# A table of scores: its task, and its measures.
SCORES = {
    "pass": ("dynobs-pass", ["return on training levels", TEST, "slot ARI"]),
    "pass-attention": (
        "dynobs-pass",
        ["% on the agent", "% on the goal", "% on a deadly obstacle", "% on yellow"],
    ),
    "bigfish": ("bigfish", ["return on training levels", TEST, "random play's return"]),
    "doorkey": ("doorkey", [SOONER, "thousand steps to 0.9", TEST]),
    "doorkey-errors": (
        "doorkey",
        [ERROR, "error, causal graph", "error, published graph", "share that hears its future"],
    ),
    "unlock-pickup": ("unlock-pickup", [SOONER, TEST, ERROR, "straightness"]),
}
# A table of verdicts: its task, and for each claim a measure, and who should be above whom in it.
CLAIMS = {
    "pass-claims": (
        "dynobs-pass",
        [
            (TEST, FILTER, "muzero"),
            (TEST, FILTER, NO_FILTER),
            (TEST, FILTER, TOP_K),
            (TEST, FILTER, "model-free"),
            (TEST, "muzero", "model-free"),
        ],
    ),
    "doorkey-claims": (
        "doorkey",
        [
            (SOONER, "graph-op", "min-op"),
            (SOONER, "graph-op-published", "min-op"),
            (SOONER, "graph-op", "graph-op-random"),
            (SOONER, "graph-op", "min-op-matched"),
            (SOONER, "min-op", "r2d2"),
        ],
    ),
    "doorkey-error-claims": (
        "doorkey",
        [
            (ERROR, "min-op", "graph-op"),
            (ERROR, "min-op", "graph-op-published"),
            (ERROR, "min-op-matched", "graph-op"),
            (ERROR, "graph-op-random", "graph-op"),
        ],
    ),
    "unlock-pickup-claims": (
        "unlock-pickup",
        [
            (SOONER, "min-ais", "min-op"),
            (SOONER, "graph-ais", "graph-op"),
            (SOONER, "graph-ais", "min-ais"),
            (SOONER, "graph-op", "min-op"),
        ],
    ),
    "latent-claims": (
        "unlock-pickup",
        [("straightness", "graph-op", "min-op"), ("straightness", "graph-op", "graph-ais")],
    ),
}


def agents(task):
    """Those of the task's sweep."""
    return files.read(files.find(f"claims-{task}", "sweeps"))["agents"]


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


def verdicts(task, claims):
    rows = []
    for measure, *pair in claims:
        *found, verdict = judge(*(values(task, agent, measure) for agent in pair))
        rows.append(["`{}` > `{}`".format(*pair), measure, estimate(*found), verdict])
    return markdown(VERDICT, rows)


def attention_claims():
    rows = []
    for agent in FILTER, TOP_K:
        measures = "% on a deadly obstacle", "% on yellow"
        *found, verdict = judge(*(values("dynobs-pass", agent, measure) for measure in measures))
        rows.append([f"`{agent}`: deadly > yellow", "% of attention", estimate(*found), verdict])
    return markdown(VERDICT, rows)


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
    if name in CLAIMS:
        return verdicts(*CLAIMS[name])
    return {"attention-claims": attention_claims, "costs": costs}[name]()


def draw():
    for task in "bigfish", "doorkey", "unlock-pickup":
        drawings.curves(task, agents(task))
    drawings.levels("dynobs-pass", agents("dynobs-pass"))
    drawings.attention("dynobs-pass")
    drawings.predictions("doorkey", ["min-op", "graph-op"])
    drawings.latent_paths("unlock-pickup", agents("unlock-pickup"))


if __name__ == "__main__":
    # An SVG would otherwise hold the time, and random names.
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    with style(), mpl.rc_context({"svg.hashsalt": "results"}):
        draw()
    rewrite(ROOT / "docs" / "results.md", table)
