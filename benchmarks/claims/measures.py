"""The records, what is measured of each, and the rule that gives a verdict."""

import json
from functools import cache

import numpy as np
from scipy import stats

from claims import RECORDS
from structrl.analysis.records import Record
from structrl.config.recipe import flatten


@cache
def runs(task, agent):
    paths = sorted((RECORDS / task).glob(f"{agent}-[0-9]*.json"))
    return [json.loads(path.read_text()) for path in paths]


def as_record(run):
    """As the report has it."""
    settings = flatten(run["recipe"])
    names = (settings[key] for key in ("names.agent", "names.task", "training.seed"))
    return Record(None, *names, settings, run["curve"], run["scores"])


def curve(run):
    """The runs in emulated bfloat16 have no recipe, so this reads none."""
    return Record(None, "", "", 0, {}, run["curve"]).curve()


def mean_return(run, start=0):
    """A line's return counts for the steps since the last line that had one."""
    steps, returns = curve(run)
    return np.average(returns, weights=np.diff(steps.clip(min=start), prepend=start))


def return_once_changed(run):
    return mean_return(run, start=as_record(run).changes()[0][1])


def recovery(change):
    def measure(run):
        steps = list(as_record(run).recoveries().values())[change - 1]
        # A line is logged a few steps late, which must not pass for a difference.
        return np.round(steps / 1000)

    return measure


def steps_to(run, score=0.9):
    steps, returns = curve(run)
    return steps[returns >= score].min(initial=np.inf) / 1000


def prediction_error(run):
    """With the graph that the agent was trained with."""
    predictor = run["recipe"]["agent"]["objectives"]["observation"]["init_args"]["predictor"]
    kinds = {None: "mlp", True: "causal", False: "published"}
    return run["prediction"][kinds[predictor["init_args"].get("causal")]]


def attention(thing, when="with yellow"):
    return lambda run: 100 * run["attention"][when][thing]


MEASURES = {
    "test return": lambda run: run["scores"]["test"]["mean_return"],
    "return on training levels": lambda run: run["scores"]["train"]["mean_return"],
    "mean return while training": mean_return,
    "thousand steps to 0.9": steps_to,
    "mean return once changed": return_once_changed,
    "thousand steps to recover": recovery(1),
    "thousand steps to recover again": recovery(2),
    "prediction error": prediction_error,
    "error, causal graph": lambda run: run["prediction"]["causal"],
    "error, published graph": lambda run: run["prediction"]["published"],
    "share that hears its future, published graph": lambda run: run["prediction"]["future share"],
    "straightness": lambda run: run["latent"]["straightness"],
    "slot ARI": lambda run: run["scores"]["test"]["slot_ari"],
    "% on the agent": attention("agent"),
    "% on the goal": attention("goal"),
    "% on a deadly obstacle": attention("deadly"),
    "% on yellow": attention("yellow"),
    "% on the goal afterwards": attention("goal", "without yellow"),
    "% on a deadly obstacle afterwards": attention("deadly", "without yellow"),
    "random play's return": lambda run: run["random_return"],
}


def values(task, agent, measure):
    """One for each seed, or none if the agent lacks what is measured."""
    try:
        found = [MEASURES[measure](run) for run in runs(task, agent)]
    except KeyError:
        return []
    return [] if None in found else found


def mean_and_margin(sample):
    """Half the width of Student's 95% interval, which few seeds do not make too narrow."""
    if len(sample) < 2 or not np.isfinite(sample).all():
        return np.mean(sample), None
    return np.mean(sample), stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample)


def judge(greater, lesser):
    """The difference of means, the margin of Welch's 95% interval, and the verdict."""
    difference = np.mean(greater) - np.mean(lesser)
    samples = greater, lesser
    if not any(margins := [mean_and_margin(x)[1] for x in samples]) or None in margins:
        return _decide(difference, None)
    # SciPy's own test warns of a sample with no spread, as the times to recover can be.
    variances = [stats.sem(x) ** 2 for x in samples]
    shares = (v**2 / (len(x) - 1) for v, x in zip(variances, samples, strict=True))
    margin = stats.t.ppf(0.975, sum(variances) ** 2 / sum(shares)) * sum(variances) ** 0.5
    return _decide(difference, margin)


def judge_paired(greater, lesser):
    """The same by Student's interval of the differences, seed by seed."""
    return _decide(*mean_and_margin(np.subtract(greater, lesser)))


def _decide(difference, margin):
    if not (margin and abs(difference) > margin):
        return difference, margin, "undecided at this scale"
    return difference, margin, "**supported**" if difference > 0 else "**contradicted**"
