"""Whole searches beside the peers'."""

import json
import subprocess
from functools import partial

import pytest
import torch
from figures import HERE, LIGHTZERO_PYTHON
from searches import model_alone, ours, with_mctx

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
CASES = [(*size, "tiny") for size in SIZES] + [(n, 25, 15, "convolutional") for n in (16, 256)]
GPU_SIZES = [(16, 25, 15), (256, 25, 15), (256, 50, 18), (1024, 50, 18), (4096, 50, 18)]
SEARCHES = {
    "structrl": ours,
    "compiled": partial(ours, compiled=True),
    "model alone": model_alone,
    "mctx": with_mctx,
}


def label(case):
    return ", ".join(str(part) for part in case if part != "tiny")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=label)


def time(timed, table, name, case, **options):
    first_call = f"{name}, first call" if name != "model alone" else None
    if name == "compiled" and "convolutional" in case:
        pytest.skip("convolutions are left to PyTorch")
    search = SEARCHES[name](*case, **options)
    visits = timed(table, label(case), name, search, first_call=first_call)
    assert name == "model alone" or (visits.sum(axis=1) == case[1]).all()


@pytest.mark.parametrize("name", SEARCHES)
@each(CASES)
def test_puct(timed, name, case):
    time(timed, "search", name, case)


def test_lightzero(note):
    threads = str(torch.get_num_threads())
    command = [LIGHTZERO_PYTHON, HERE / "in_lightzero.py", "search", threads, json.dumps(CASES)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    for case, seconds in zip(CASES, json.loads(output.splitlines()[-1]), strict=True):
        for column, best in zip(["LightZero", "LightZero's tree"], seconds, strict=True):
            note("search", label(case), column, 1000 * best)


@pytest.mark.parametrize("name", ["structrl", "compiled", "mctx"])
@each([(16, 25, 15, "tiny"), (256, 50, 18, "tiny")])
def test_gumbel(timed, name, case):
    time(timed, "gumbel", name, case, kind="gumbel")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["structrl", "mctx"])
@each([(*size, model) for model in ("tiny", "convolutional") for size in GPU_SIZES])
def test_on_gpu(timed, name, case):
    time(timed, "gpu-search", name, case, device="cuda")


@pytest.mark.parametrize("model", ["tiny", "convolutional"])
def test_mctx_is_given_the_same_search(model):
    here, there = (make(256, 25, 15, model, noise=0.0)() for make in (ours, with_mctx))
    assert (here == there).all(axis=1).mean() >= 0.99
