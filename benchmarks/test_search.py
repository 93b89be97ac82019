"""Whole searches beside the peers'. The first call, which compiles, is reported and not timed."""

from time import perf_counter

import pytest
import torch
from searches import model_alone, ours, with_lightzero, with_mctx

# Batch, simulations, actions.
SIZES = [
    (1, 10, 2),
    (1, 25, 15),
    (1, 800, 362),
    (16, 10, 4),
    (16, 25, 15),
    (64, 400, 18),
    (256, 10, 4),
    (256, 25, 15),
    (256, 50, 18),
    (256, 50, 362),
    (1024, 50, 18),
    (4096, 25, 15),
]
SEARCHES = {"structrl": ours, "mctx": with_mctx, "LightZero": with_lightzero, "model": model_alone}


def each(name, values):
    ids = ["x".join(map(str, value)) if name == "size" else value for value in values]
    return pytest.mark.parametrize(name, values, ids=ids)


def time(benchmark, name, size, model, **options):
    benchmark.group = " ".join(map(str, (size, model, *options.values())))
    search, seconds = SEARCHES[name](*size, model, **options), []
    for _ in range(2):
        started = perf_counter()
        search()
        seconds.append(perf_counter() - started)
    benchmark.extra_info["first_call_seconds"] = seconds[0]
    visits = benchmark.pedantic(search, rounds=min(max(int(1 / seconds[1]), 3), 200))
    assert name == "model" or (visits.sum(axis=1) == size[1]).all()


@each("name", SEARCHES)
@each("size", SIZES)
def test_puct(benchmark, name, size):
    time(benchmark, name, size, "tiny")


@each("name", SEARCHES)
@each("size", [(16, 25, 15), (256, 25, 15)])
def test_convolutional(benchmark, name, size):
    time(benchmark, name, size, "convolutional")


@each("name", ["structrl", "mctx"])
@each("size", [(16, 25, 15), (256, 50, 18)])
def test_gumbel(benchmark, name, size):
    time(benchmark, name, size, "tiny", kind="gumbel")


@each("size", [(200, 50, 18), (2000, 50, 18), (200, 500, 18)])
def test_scaling(benchmark, size):
    time(benchmark, "structrl", size, "tiny")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@each("name", ["structrl", "mctx"])
@each("model", ["tiny", "convolutional"])
@each("size", [(16, 25, 15), (256, 25, 15), (256, 50, 18), (1024, 50, 18), (4096, 50, 18)])
def test_on_gpu(benchmark, name, size, model):
    time(benchmark, name, size, model, device="cuda")


@each("model", ["tiny", "convolutional"])
def test_mctx_is_given_the_same_search(model):
    here, there = (make(256, 25, 15, model, noise=0.0)() for make in (ours, with_mctx))
    assert (here == there).all(axis=1).mean() >= 0.99
