from itertools import product
from math import inf, isnan

import numpy as np
import pytest

from structrl.analysis import iqm, probability_of_improvement, recovery_steps
from structrl.errors import UserError


def test_iqm_is_the_mean_of_the_middle_half_of_all_tasks():
    # In order: 0 1 | 2 3 4 7 | 9 100.
    assert iqm([[100, 1, 2, 3], [0, 4, 7, 9]]).value == 4
    assert iqm([[1, 2, 6]]).value == 3
    assert iqm([[[0, 8], [1, 2], [2, 4], [9, 0]]]).value.tolist() == [1.5, 3]


def test_the_interval_is_that_of_every_possible_resample_within_each_task():
    tasks = [0.0, 0.3, 1.0], [0.2, 0.5, 0.6]
    every = product(*(product(task, repeat=3) for task in tasks))
    middles = [sum(sorted(first + second)[1:5]) / 4 for first, second in every]
    assert iqm(tasks)[1:] == pytest.approx(np.quantile(middles, [0.025, 0.975]), abs=0.03)
    assert iqm([[0, 0, 0], [1, 1, 1]]) == (0.5, 0.5, 0.5)


def test_two_seeds_give_no_interval():
    assert iqm([[1, 2, 3], [2, 2]]) == (2, None, None)
    assert probability_of_improvement([[1, 2]], [[0, 0, 0]]) == (1, None, None)


def test_improvement_counts_pairs_within_each_task_and_a_tie_as_half():
    # The first task has 4 wins and a tie in 6 pairs. The second has no win.
    result = probability_of_improvement([[1, 2, 5], [0]], [[2, 0], [7, 8]])
    assert result.value == pytest.approx((4.5 / 6 + 0) / 2)


def test_recovery_ignores_a_lucky_line():
    steps, returns = range(10, 110, 10), [0, 1, 1, 1, 0.95, 0.2, 0.9, 1, 1, 0]
    assert recovery_steps(steps, returns, change=40) == 30
    assert recovery_steps(range(8), [-500, *[-100] * 3, -200, -109, -105, -100], change=3) == 2
    assert recovery_steps(steps, returns, change=40, until=80) == inf
    assert isnan(recovery_steps(steps, [0] * 10, change=40))
    assert isnan(recovery_steps(steps, returns, change=5))


@pytest.mark.parametrize("scores", [[], [[]], [1, 2], [[1, np.nan]]])
def test_what_is_no_table_of_scores_is_refused(scores):
    with pytest.raises(UserError, match="finite numbers for each task"):
        iqm(scores)
