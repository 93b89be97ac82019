"""Race a peer from a cold start to a score, each on one thread, and print a line of JSON.

python benchmarks/races.py cartpole|doorkey SEED >> results/races.jsonl

A peer is stopped once it has lost by the race's margin.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import NamedTuple

from figures import HERE, LIGHTZERO_PYTHON, processor


class Race(NamedTuple):
    agent: str
    task: str
    score: float
    episodes: int
    every: int
    margin: int
    peer: str
    command: list


RACES = {
    # The score and its three episodes are LightZero's own test of having solved it.
    "cartpole": Race(
        *("muzero", "CartPole-v0", 200, 3, 1000, 10),
        *("LightZero", [LIGHTZERO_PYTHON, HERE / "in_lightzero.py", "cartpole"]),
    ),
    "doorkey": Race(
        *("graph-op", "doorkey", 0.9, 20, 20_000, 2),
        *("RecurrentPPO", [sys.executable, HERE / "recurrent_ppo.py"]),
    ),
}


@contextmanager
def running(*command):
    with TemporaryDirectory() as name, Path(name, "output").open("w") as output:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        process = subprocess.Popen(
            command, cwd=name, env=environment, stdout=output, stderr=output, process_group=0
        )
        try:
            yield process, Path(name)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def seconds_until(has_won, command, limit=float("inf")):
    """`None` if the limit comes first."""
    started = perf_counter()
    with running(*command) as (process, folder):
        while perf_counter() - started < limit:
            has_ended = process.poll() is not None
            if has_won(folder):
                return round(perf_counter() - started, 1)
            if has_ended:
                raise RuntimeError((folder / "output").read_text()[-2000:])
            sleep(0.1)
    return None


def run(name, seed):
    race = RACES[name]

    def we_have_won(folder):
        lines = [x for path in folder.glob("run/metrics.jsonl") for x in path.open() if "}\n" in x]
        return any(json.loads(x).get("test_mean_return", 0) >= race.score for x in lines)

    train = [sys.executable, "-m", "structrl", "train", race.agent, race.task, "--out", "run"]
    tests = f"--training.eval_every={race.every}", f"--training.eval_episodes={race.episodes}"
    ours = seconds_until(we_have_won, [*train, "--seed", seed, *tests])
    limit = round(race.margin * ours, 1)
    theirs = seconds_until(
        lambda folder: "solved" in (folder / "output").read_text().splitlines(),
        [*race.command, seed],
        limit,
    )
    named = {"task": race.task, "agent": race.agent, "peer": race.peer, "seed": int(seed)}
    return named | {"ours": ours, "theirs": theirs, "limit": limit, "machine": processor()}


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:])))
