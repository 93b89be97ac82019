"""Train, score the final weights, and print the run's record as a line of JSON.

python benchmarks/learning.py AGENT TASK SEED [OPTION ...] >> results/learning.jsonl
"""

import json
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter


def structrl(*words):
    command = [sys.executable, "-m", "structrl", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def measure(agent, task, seed, *options):
    with TemporaryDirectory() as run:
        started = perf_counter()
        structrl("train", agent, task, "--seed", seed, "--out", run, *options)
        seconds = perf_counter() - started
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        test = json.loads(structrl("eval", run, "--json"))
        lines = list(map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines()))
    curve = {line["step"]: line["return"] and round(line["return"], 2) for line in lines[4::5]}
    cost = {
        "steps": lines[-1]["step"],
        "seconds": round(seconds),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
        "megabytes": usage.ru_maxrss // 1024,
        "outside_training": round(seconds - lines[-1]["seconds"], 1),
    }
    named = {"agent": agent, "task": task, "seed": int(seed), "options": " ".join(options)}
    return {**named, **cost, **test, "training": curve}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
