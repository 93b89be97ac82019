import numpy as np
import pytest
from toys import PLANNING_AGENTS, PROCGEN_TASKS, QUICK

import structrl
from structrl.config.experiment import build_experiment
from structrl.config.layers import compose
from structrl.envs import Task

pytest.importorskip("envpool.procgen", exc_type=ImportError)


@pytest.mark.parametrize("game", PROCGEN_TASKS)
@pytest.mark.parametrize("agent", PLANNING_AGENTS)
def test_each_planning_agent_trains_and_evaluates(workdir, agent, game):
    run = structrl.train(agent, game, overrides=QUICK | {"task.kwargs.frame_skip": 40})
    assert '"updates": 8' in (run / "metrics.jsonl").read_text()
    assert structrl.evaluate(run, episodes=1).success_rate is not None


@pytest.mark.parametrize("game", PROCGEN_TASKS)
def test_training_draws_from_500_levels_that_follow_the_seed_and_the_test_from_others(game):
    task = build_experiment(compose("muzero", game)).task
    (frames, train), (_, other), (test_frames, test) = (
        task.make(32, split, seed).reset(seed=0)
        for split, seed in [("train", 0), ("train", 1), ("test", 0)]
    )
    assert set(train["level"]) <= set(range(500))
    assert set(other["level"]) <= set(range(500, 1000))
    assert not set(test["level"]) & set(range(1000))
    assert (frames != test_frames).any(axis=(1, 2, 3)).all()


def test_an_action_is_held_for_four_frames_and_never_past_an_episodes_end():
    def episodes(frame_skip):
        envs = Task("structrl/CoinRun-v0", {"frame_skip": frame_skip}).make(3, "test", 0)
        envs.reset(seed=0)
        return [envs.step(np.full(3, 8))[:3] for _ in range(400 // frame_skip)]

    slow, fast, ends = episodes(1), episodes(4), 0
    for env in range(3):
        end = next((t for t, (_, _, over) in enumerate(slow) if over[env]), 399)
        for step in range(end // 4 + 1):
            last = min(4 * step + 3, end)
            assert (fast[step][0][env] == slow[last][0][env]).all()
            assert fast[step][1][env] == sum(x[1][env] for x in slow[4 * step : last + 1])
        if end < 396:
            ends += 1
            assert fast[end // 4][2][env]
            assert (fast[end // 4 + 1][0][env] == slow[end + 1][0][env]).all()
    assert ends


def test_resuming_starts_new_episodes(workdir, caplog):
    structrl.resume(structrl.train("muzero", "heist", overrides=QUICK), steps=80)
    assert "new episodes start" in caplog.text
