"""A run that is stopped, in any way, loses nothing."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from toys import QUICK

import structrl
from structrl.cli import main
from structrl.errors import UserError
from structrl.runs.directory import RunDirectory
from structrl.training import Trainer

LONGER = QUICK | {
    "training.steps": 240,
    "training.log_every": 35,
    "training.checkpoint_every": 100,
    "replay.capacity": 128,
}
STORED = Path(__file__).parent / "stored"


def outcome(run):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return (run / "agent.safetensors").read_bytes(), [line | {"seconds": 0} for line in lines]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def at_step(monkeypatch, step, event):
    """Call `event` once, when training has passed `step`."""
    advance, events = Trainer.advance, [event]

    def watched(trainer):
        advance(trainer)
        if trainer.step >= step and events:
            events.pop()(trainer)

    monkeypatch.setattr(Trainer, "advance", watched)


def crash(_trainer):
    raise ZeroDivisionError


@pytest.fixture
def stopped(workdir, monkeypatch):
    """A run that crashed between its first and second checkpoints."""
    at_step(monkeypatch, 150, crash)
    with pytest.raises(ZeroDivisionError):
        structrl.train("r2d2", "CartPole-v1", out="run", overrides=LONGER)
    return workdir / "run"


@pytest.mark.parametrize(
    ("agent", "task", "settings"),
    [
        ("partial-reasoning", "dynobs-collect", {"agent.slots.sampled": True}),
        ("muzero", "Taxi-v4", {"task.kwargs": {"max_episode_steps": 7}, "learner.target_every": 9}),
        ("graph-ais", "doorkey-growing", {}),
        ("r2d2", "Secret-v0", {"agent.encoder": "toys.Counting", "training.eval_every": 90}),
        ("r2d2", "Blackjack-v1", {"bonus": "HashBonus", "agent.belief": "BeliefGRU"}),
    ],
)
def test_a_resumed_run_ends_as_one_that_was_left_alone(workdir, monkeypatch, agent, task, settings):
    monkeypatch.setenv("STRUCTRL_ALLOW", "toys")
    alone = structrl.train(agent, task, overrides=LONGER | settings)
    at_step(monkeypatch, 30, crash)
    with pytest.raises(ZeroDivisionError):
        structrl.train(agent, task, out="run", overrides=LONGER | settings)
    at_step(monkeypatch, 150, crash)
    with pytest.raises(ZeroDivisionError):
        structrl.resume("run")
    for step, number, error in [
        (160, signal.SIGINT, KeyboardInterrupt),
        (220, signal.SIGTERM, SystemExit),
    ]:
        at_step(monkeypatch, step, lambda _, number=number: signal.raise_signal(number))
        with pytest.raises(error):
            structrl.resume("run")
        assert 0 <= RunDirectory("run").checkpoint.load()["trainer"]["step"] - step < 4
    assert outcome(structrl.resume("run")) == outcome(alone)


@pytest.mark.system
def test_sigkill_at_random_moments_and_during_checkpoints_loses_nothing():
    script = Path(__file__).parents[1] / "benchmarks" / "kills.py"
    result = subprocess.run([sys.executable, script, "4"], stdout=subprocess.PIPE, check=True)
    record = json.loads(result.stdout)
    assert record["identical"] == record["runs"] == 4
    assert record["kills"] >= 4
    assert record["kills_while_writing"] >= 1


def test_more_steps_extend_a_run_and_leave_its_schedules(workdir, caplog):
    schedules = {"warmup_steps": 5, "decay_steps": 90, "epsilon_steps": 9, "learning_starts": 1}
    settings = LONGER | {f"training.{name}": x for name, x in schedules.items()}
    longer = structrl.train("r2d2", "CartPole-v1", overrides=settings)
    run = structrl.train("r2d2", "CartPole-v1", steps=100, overrides=settings)
    before = outcome(run)
    assert outcome(structrl.resume(run)) == before
    assert "has finished" in caplog.text
    with pytest.raises(UserError, match="the run is at step 10"):
        structrl.resume(run, steps=50)
    assert main(["resume", str(run), "--steps", "2.4e2"]) == 0
    assert outcome(run) == outcome(longer)
    assert " steps: 240" in (run / "recipe.yaml").read_text()


def test_a_task_that_cannot_be_restored_starts_new_episodes_and_says_so(workdir, caplog):
    run = structrl.train("r2d2", "Restless-v0", steps=100, overrides=LONGER)
    assert outcome(structrl.resume(run, steps=200))[1][-1]["step"] == 200
    assert "new episodes start" in caplog.text
    checkpoint = RunDirectory(run).checkpoint
    assert checkpoint.load()["trainer"]["game"]["steps"].tolist() == [25] * 4


def test_so_does_one_that_hides_a_draw_from_a_global_generator(workdir, caplog):
    run = structrl.train("r2d2", "Secret-v0", overrides=QUICK | {"task.kwargs.own": False})
    structrl.resume(run, steps=1e2)
    assert "new episodes start" in caplog.text


def test_an_evaluation_that_fails_loses_no_training(workdir, monkeypatch):
    settings = QUICK | {"training.eval_every": 64, "training.eval_episodes": 2}
    alone = structrl.train("r2d2", "CartPole-v1", overrides=settings)
    with monkeypatch.context() as patch:
        patch.setattr("structrl.training.evaluate", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            structrl.train("r2d2", "CartPole-v1", out="run", overrides=settings)
    at_step(monkeypatch, 0, crash)
    assert outcome(structrl.resume("run")) == outcome(alone)


def test_metrics_that_came_without_their_checkpoint_are_not_erased(stopped):
    shutil.rmtree(stopped / "checkpoint")
    (stopped / "agent.safetensors").unlink()
    before = contents(stopped)
    with pytest.raises(UserError, match=r"cannot read .*state"):
        structrl.resume(stopped)
    assert contents(stopped) == before


def test_a_checkpoint_writes_only_new_rows_and_drops_those_that_are_gone(workdir):
    run = structrl.train("muzero", "Counter-v0", steps=40, overrides=LONGER)
    (first,) = (run / "checkpoint").glob("replay-*")
    written = first.stat().st_mtime_ns
    structrl.resume(run, steps=80)
    assert first.stat().st_mtime_ns == written
    structrl.resume(run, steps=200)
    assert not first.exists()


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_is_named_and_the_last_checkpoint_stands(stopped, monkeypatch, writes):
    left, sync = iter(range(writes)), os.fsync

    def fill_up(descriptor):
        if os.fstat(descriptor).st_mode & 0o100000 and next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(UserError, match=r"cannot write .* No space left on device"):
            structrl.resume(stopped)
    assert not list(stopped.rglob("*.partial"))
    alone = structrl.train("r2d2", "CartPole-v1", overrides=LONGER)
    assert outcome(structrl.resume(stopped)) == outcome(alone)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [Path.unlink, flip_a_bit, lambda path: os.truncate(path, 9)])
@pytest.mark.parametrize("name", ["state*", "replay-*", "agent.*"])
def test_a_damaged_or_missing_file_is_named_and_nothing_changes(stopped, capsys, name, harm):
    harm(path := next(stopped.rglob(name)))
    before = contents(stopped)
    assert main(["eval" if name == "agent.*" else "resume", str(stopped)]) == 2
    assert path.name in capsys.readouterr().err
    assert contents(stopped) == before


def test_resuming_restores_lost_weights_and_metrics(workdir):
    run = structrl.train("r2d2", "CartPole-v1", overrides=QUICK)
    before = outcome(run)
    (run / "metrics.jsonl").unlink()
    flip_a_bit(run / "agent.safetensors")
    assert outcome(structrl.resume(run)) == before


def test_a_second_process_is_kept_out(stopped):
    with RunDirectory(stopped).locked():
        before = contents(stopped)
        command = [sys.executable, "-m", "structrl", "resume", stopped]
        second = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (second.returncode, contents(stopped)) == (2, before)
    assert "in use by another process" in second.stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda trainer: trainer.learner.target.values.network[0].bias, "value_loss is nan"),
        (lambda trainer: torch.from_numpy(trainer.replay._stored.reward), "value_loss is nan"),
    ],
)
def test_a_loss_that_is_not_finite_is_named_and_spares_the_checkpoint(
    stopped, monkeypatch, spoil, message
):
    before = contents(stopped / "checkpoint")
    at_step(monkeypatch, 180, lambda trainer: spoil(trainer).data.fill_(torch.nan))
    with pytest.raises(UserError, match=message):
        structrl.resume(stopped)
    assert contents(stopped / "checkpoint") == before


def test_a_replay_that_cannot_fit_is_refused_with_its_size(workdir, capsys):
    assert main(["train", "muzero", "dynobs-pass", "--replay.capacity", "1e9"]) == 2
    assert "needs 12,3" in capsys.readouterr().err
    assert not list(workdir.iterdir())


@pytest.mark.parametrize("stored", sorted(STORED.glob("*")), ids=lambda path: path.name)
def test_a_stored_run_opens_and_goes_on(workdir, caplog, stored):
    run = shutil.copytree(stored, workdir / "run")
    before = outcome(run)[1]
    assert structrl.evaluate(run, episodes=2).episodes == 2
    after = outcome(structrl.resume(run, steps=before[-1]["step"] + 20))[1]
    assert after[:-1] == before
    assert after[-1]["updates"] > before[-1]["updates"]
    assert not caplog.text
    assert "Final scores" in structrl.report(run).read_text("utf-8")


def test_a_later_format_is_refused(stopped):
    recipe = stopped / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("format: 1", "format: 99"))
    with pytest.raises(UserError, match="has format 99"):
        structrl.load(stopped)
