"""Blocks and tasks beside their peers, and what ten times the work costs."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import searches
import slot_attention
import torch
from torch.profiler import profile

import structrl as s
from structrl.envs import Task
from structrl.replay import Step


def both_ways(block, *inputs):
    def work():
        output = block(*inputs)
        first = output[0] if isinstance(output, tuple) else output
        block.zero_grad()
        first.square().mean().backward()

    return work


@pytest.mark.parametrize("name", ["structrl", "slot-attention"])
@pytest.mark.parametrize("size", [(1, 16), (1, 4096), (32, 64), (256, 64), (32, 1024), (32, 4096)])
def test_slot_attention(timed, name, size):
    ours, theirs = s.SlotAttention(64, 8, sampled=True), slot_attention.SlotAttention(8, 64)
    tokens = torch.randn(*size, 64, requires_grad=True)
    work = both_ways(ours if name == "structrl" else theirs, tokens)
    timed("slots", "{}, {}".format(*size), name, work)


def test_decoder(timed):
    work = both_ways(s.SpatialBroadcastDecoder(64), torch.randn(4, 8, 64))
    timed("decoder", "4 images of 8 slots", "ms", work)


def stepping(task, count):
    envs = Task(task).make(count, "train", 0)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(20, count))
    return lambda: [envs.step(action)[1] for action in actions]


@pytest.mark.parametrize(
    ("task", "count"),
    [
        ("structrl/DynObs-Pass-v0", 16),
        ("structrl/DynObs-Pass-v0", 128),
        ("MiniGrid-DoorKey-8x8-v0", 32),
    ],
)
def test_frames(benchmark, note, task, count):
    benchmark.pedantic(stepping(task, count), rounds=50)
    note("tasks", f"{task} × {count}", "steps a second", 20 * count / benchmark.stats["median"])


def sampling(capacity, size):
    replay, zero = s.PrioritizedReplay(100, window=5, capacity=capacity), np.zeros(100, int)
    parts = dict.fromkeys(Step._fields, zero) | {"observation": np.ones((100, 147), np.uint8)}
    for step in range(capacity // 100):
        replay.add(Step(**parts | {"acted": zero == 0, "step": zero + step}))
    return lambda: replay.prioritize(replay.sample(size).windows, np.ones(size))


def neighbours(rows):
    step = torch.arange(10).expand(rows, -1)
    return partial(
        s.KNNGraphPredictor(128, 7, 147).nearest, torch.randn(rows, 10, 128), step % 7, step
    )


GROWTHS = {
    "search: batch, from 200": lambda n: searches.ours(200 * n, 50, 18, "tiny"),
    "search: simulations, from 50": lambda n: searches.ours(200, 50 * n, 18, "tiny"),
    "slots: batch, from 10": lambda n: both_ways(s.SlotAttention(64), torch.randn(10 * n, 256, 64)),
    "slots: tokens, from 400": lambda n: both_ways(
        s.SlotAttention(64), torch.randn(8, 400 * n, 64)
    ),
    "belief: batch, from 50": lambda n: both_ways(
        s.BeliefLSTM(136), torch.randn(50 * n, 10, 136), torch.zeros(50 * n, 10, dtype=torch.bool)
    ),
    "neighbours: nodes, from 1,000": lambda n: neighbours(100 * n),
    "replay: capacity, from 50,000": lambda n: sampling(50_000 * n, 256),
    "replay: batch, from 256": lambda n: sampling(50_000, 256 * n),
    "DynObs: environments, from 100": lambda n: stepping("structrl/DynObs-Pass-v0", 100 * n),
}


def peak_megabytes(work):
    """Torch's peak, plus NumPy's."""
    tracemalloc.start()
    with profile(profile_memory=True) as profiler:
        work()
        arrays = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    events = [x for x in profiler.profiler.kineto_results.events() if x.name() == "[memory]"]
    changes = [x.nbytes() for x in sorted(events, key=lambda x: x.start_ns())]
    return (arrays + np.cumsum([0, *changes]).max()) / 1e6


@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize("growth", GROWTHS)
def test_scaling(timed, note, growth, times):
    work = GROWTHS[growth](times)
    timed("scaling", growth, f"ms at {times}×", work)
    note("scaling", growth, f"MB at {times}×", peak_megabytes(work))
