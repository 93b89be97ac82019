"""Kill runs with SIGKILL, resume them, and compare each with a run that was left alone.

python benchmarks/kills.py RUNS > results/kills.json
"""

import json
import multiprocessing
import random
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import torch

import structrl

CASES = [
    ("partial-reasoning", "dynobs-pass"),
    ("graph-ais", "doorkey-growing"),
    ("muzero", "CartPole-v1"),
    ("r2d2", "Taxi-v4"),
]
SETTINGS = {
    "training.steps": 400,
    "training.envs": 4,
    "training.batch_size": 4,
    "training.steps_per_update": 16,
    "training.log_every": 30,
    "training.checkpoint_every": 70,
    "replay.capacity": 200,
}


def go_on(run, agent, task, seed):
    if (run / "recipe.yaml").exists():
        structrl.resume(run, progress=False)
    else:
        structrl.train(agent, task, out=run, seed=seed, overrides=SETTINGS, progress=False)


def outcome(run):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return (run / "agent.safetensors").read_bytes(), [line | {"seconds": 0} for line in lines]


def is_writing(run):
    return any(run.glob("*.partial")) or any(run.glob("checkpoint/*.partial"))


def trial(folder, seed, agent, task):
    """Kill a run up to three times, the second as soon as it is seen to write a file."""
    rng, started = random.Random(seed), perf_counter()
    go_on(folder / "alone", agent, task, seed)
    seconds, run = perf_counter() - started, folder / "killed"
    kills = while_writing = 0
    for attempt in range(3):
        # A fork has its imports and kernels already, so the kill falls within the run.
        process = multiprocessing.get_context("fork").Process(
            target=go_on, args=(run, agent, task, seed)
        )
        process.start()
        sleep(rng.uniform(0, min(seconds, 1) / 2))
        while attempt == 1 and process.is_alive() and not is_writing(run):
            pass
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        kills += process.exitcode == -9
        while_writing += is_writing(run)
    go_on(run, agent, task, seed)
    return outcome(run) == outcome(folder / "alone"), kills, while_writing


if __name__ == "__main__":
    torch.set_num_threads(1)
    results = []
    for seed, case in enumerate(islice(cycle(CASES), int(sys.argv[1]))):
        with TemporaryDirectory() as folder:
            results.append(trial(Path(folder), seed, *case))
    names = "identical", "kills", "kills_while_writing"
    totals = dict(zip(names, map(sum, zip(*results, strict=True)), strict=True))
    print(json.dumps({"runs": len(results), **totals}))
