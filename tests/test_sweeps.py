import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import QUICK

import structrl
from structrl.cli import main
from structrl.config import files
from structrl.config.sweeps import plan

SMALL = """
training: {envs: 4, batch_size: 4, eval_episodes: 2, log_every: 50, checkpoint_every: 50}
replay: {capacity: 256}
"""
FRAGILE = """
import os, gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv

class Fragile(CartPoleEnv):
    def __init__(self, breaks=False):
        super().__init__()
        self.breaks, self.count = breaks, 0

    def step(self, action):
        self.count += 1
        if self.breaks and self.count > 20 and not os.path.exists("mended"):
            os.kill(os.getpid(), 9)
        return super().step(action)

gym.register("Fragile-v0", Fragile, max_episode_steps=100)
"""


def write_sweep(**keys):
    Path("small.yaml").write_text(SMALL)
    sweep = {"agents": ["r2d2"], "tasks": ["CartPole-v1"], "seeds": [0], "layers": ["small.yaml"]}
    Path("my.yaml").write_text(files.dump(sweep | {"steps": 120} | keys))


def results(folder):
    return {
        path.parent.relative_to(folder): (
            path.read_bytes(),
            (path.parent / "agent.safetensors").read_bytes(),
            [
                json.loads(x) | {"seconds": 0}
                for x in (path.parent / "metrics.jsonl").read_text().splitlines()
            ],
        )
        for path in Path(folder).rglob("scores.json")
    }


@pytest.mark.system
def test_a_failure_stops_no_other_run_and_a_second_sweep_does_only_what_is_left(
    workdir, capsys, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("fragile.py").write_text(FRAGILE)
    write_sweep(tasks=["fragile:Fragile-v0"], grid={"task.kwargs.breaks": [True, False]})
    assert main(["sweep", "my.yaml"]) == 1
    out, err = capsys.readouterr()
    assert out == "runs/my\n"
    assert err.endswith("breaks=True/seed0 failed: it was killed by signal 9\n")
    (done,) = Path("runs/my").rglob("scores.json")
    written = done.with_name("agent.safetensors").stat().st_mtime_ns

    Path("mended").touch()
    assert main(["sweep", "my.yaml"]) == 0
    assert "2 runs, of which 1 are done" in capsys.readouterr().err
    assert done.with_name("agent.safetensors").stat().st_mtime_ns == written
    resumed, alone = results("runs/my").values()
    assert resumed == alone

    write_sweep(tasks=["fragile:Fragile-v0"], grid={"task.kwargs.breaks": [True, False]}, steps=130)
    assert main(["sweep", "my.yaml"]) == 2
    assert "was run with another training." in capsys.readouterr().err


def test_there_is_a_run_for_each_combination_with_one_thread(workdir):
    grid = {"training.discount": [0.5, 0.9], "training.threads": [None]}
    write_sweep(agents=["r2d2", "muzero"], seeds=[3, 4], grid=grid)
    runs = plan(Path("my.yaml"))
    assert len(runs) == 8
    settings = runs[Path("muzero/CartPole-v1/training.discount=0.5/training.threads=None/seed4")][
        "training"
    ]
    assert [settings[x] for x in ("seed", "discount", "steps", "threads")] == [4, 0.5, 120, 1]


@pytest.mark.parametrize("name", files.built_in("sweeps"))
def test_our_own_sweeps_are_sound(name):
    assert plan(files.find(name, "sweeps"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sedes": [1]}, "Did you mean 'seeds'?"),
        ({"agents": ["r2d2", "muzreo"]}, "Did you mean 'muzero'?"),
        ({"agents": []}, "agents must be a list of at least one value"),
        ({"seeds": [1, 1]}, "seeds has a value twice"),
        ({"seeds": [0, -1]}, "seed must be"),
        ({"grid": {"training.discount": 0.5}}, "must be a list"),
        ({"grid": {"training.discont": [0.5]}}, "Did you mean 'discount'?"),
        ({"grid": {name: list(range(99)) for name in "abc"}}, "the limit is 10,000"),
    ],
)
def test_a_mistake_stops_a_sweep_before_any_work(workdir, capsys, keys, message):
    write_sweep(**keys)
    assert main(["sweep", "my.yaml"]) == 2
    assert message in capsys.readouterr().err
    assert not Path("runs").exists()


@pytest.mark.system
def test_sigterm_reaches_the_runs_which_save_a_checkpoint(workdir):
    write_sweep(steps=10**6, grid={"training.checkpoint_every": [10**6]})
    sweep = subprocess.Popen([sys.executable, "-m", "structrl", "sweep", "my.yaml"])
    while not any(path.stat().st_size for path in workdir.rglob("metrics.jsonl")):
        assert sweep.poll() is None
        time.sleep(0.1)
    sweep.send_signal(signal.SIGTERM)
    assert sweep.wait(60) == 143
    assert list(workdir.rglob("agent.safetensors"))


@pytest.mark.system
def test_two_ray_nodes_that_lose_a_worker_give_the_local_results(workdir):
    # Ray probes outside addresses as it starts, so it gets a network with no way out.
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    write_sweep(agents=["r2d2", "muzero"], seeds=[0, 1], steps=1500)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    script = Path(__file__).with_name("on_two_nodes.sh")
    subprocess.run(
        [*isolated, "bash", script], env=os.environ | {"PATH": path}, check=True, timeout=400
    )
    assert not structrl.sweep("my.yaml", out="local").failures
    assert len(results("cluster")) == 4
    assert results("cluster") == results("local")


def test_tensorboard_gets_each_line_once_across_a_resume(workdir):
    settings = QUICK | {"training.tensorboard": True, "training.log_every": 30}
    run = structrl.resume(structrl.train("r2d2", "CartPole-v1", overrides=settings), steps=100)
    lines = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("updates")
    assert [(x.step, x.value) for x in events] == [(x["step"], x["updates"]) for x in lines]
