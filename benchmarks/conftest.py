"""Each benchmark fills a cell of a table. A run replaces the tables that it has filled."""

from collections import defaultdict
from time import perf_counter

import pytest
import torch
from figures import processor, save

TABLES = defaultdict(lambda: defaultdict(dict))


@pytest.fixture
def note():
    def fill(table, row, column, value):
        TABLES[table][row][column] = float(f"{value:.3g}")

    return fill


@pytest.fixture
def timed(benchmark, note):
    """Note the best milliseconds of `work`. Its first call, which may compile, is kept apart."""

    def time(table, row, column, work, rounds=None, first_call=None):
        benchmark.group, seconds = f"{table}: {row}", []
        for _ in range(0 if rounds == 1 else 2):
            started = perf_counter()
            work()
            seconds.append(perf_counter() - started)
        rounds = rounds or min(max(int(1 / seconds[1]), 3), 10_000)
        result = benchmark.pedantic(work, rounds=rounds)
        note(table, row, column, 1000 * benchmark.stats["min"])
        if first_call:
            note(table, row, first_call, 1000 * seconds[0])
        return result

    return time


def pytest_sessionfinish():
    for table, rows in TABLES.items():
        if table.startswith("gpu"):
            save(table, torch.cuda.get_device_name(), rows)
        else:
            save(table, f"{processor()}, {torch.get_num_threads()} threads", rows)
