"""How often the 95% intervals hold the truth, on scores whose distribution is known.

python benchmarks/intervals.py
"""

import numpy as np

from structrl.analysis import iqm, probability_of_improvement

TRIALS = 1000
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(0.5, 0.1, shape)


def some_fail(*shape):
    return rng.normal(0.9, 0.03, shape) * (rng.random(shape) > 0.3)


def coverage(estimate, truth):
    intervals = (estimate()[1:] for _ in range(TRIALS))
    return f"{np.mean([low <= truth <= high for low, high in intervals]):.0%}"


def row(draw, tasks, seeds):
    middle = np.sort(draw(10**6))[250_000:750_000].mean()
    return coverage(lambda: iqm(draw(tasks, seeds)), middle)


def improvement(seeds):
    truth = np.mean(normal(10**6) + 0.05 > normal(10**6))
    return coverage(
        lambda: probability_of_improvement(normal(1, seeds) + 0.05, normal(1, seeds)), truth
    )


print("| Statistic | Scores | Tasks | 3 seeds | 5 seeds | 15 seeds |\n|---|---|---|---|---|---|")
for name, draw in [("normal", normal), ("30% of runs fail", some_fail)]:
    for tasks in (1, 4):
        print(
            "| IQM", name, tasks, *(row(draw, tasks, n) for n in (3, 5, 15)), sep=" | ", end=" |\n"
        )
print("| Improvement | normal | 1", *map(improvement, (3, 5, 15)), sep=" | ", end=" |\n")
