import tracemalloc
from itertools import cycle, islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from structrl.errors import UserError
from structrl.replay import PrioritizedReplay, SequenceReplay, Step


def episodes(lengths):
    """One environment's rows. An observation is (episode, step), and so is worth its step."""
    for episode, length in enumerate(cycle(lengths)):
        for t in range(length + 1):
            outcome = t % 2, float(t), t == length - 1, t < length
            yield (episode, t), *outcome, (0.5, 0.5), float(t), t, episode, 0.0, (True, True)


def fill(replay, steps, *lengths):
    for rows in islice(zip(*map(episodes, lengths), strict=False), steps):
        step = Step(*map(np.array, zip(*rows, strict=True)))
        replay.add(step, memory=torch.from_numpy(step.observation))


@given(steps=st.integers(8, 300), window=st.integers(1, 6))
def test_every_window_is_one_stretch_of_one_episode(steps, window):
    lengths = [1, 3, 70]
    replay = PrioritizedReplay(envs=1, window=window, capacity=50)
    fill(replay, steps, lengths)
    batch = replay.sample(200).batch
    for observation, reward, terminated, mask in zip(
        batch.observation.tolist(), batch.reward, batch.terminated, batch.mask, strict=True
    ):
        episode, start = observation[0]
        left = lengths[episode % 3] - start
        real = min(left, window)
        assert real > 0
        assert mask.tolist() == [True] * real + [False] * (window - real)
        assert observation == [[episode, start + min(t, real)] for t in range(window + 1)]
        assert reward[mask].tolist() == list(range(start, start + real))
        assert terminated[mask].tolist() == [t == left - 1 for t in range(real)]


def test_environments_do_not_mix():
    replay = PrioritizedReplay(envs=2, window=3, capacity=41)
    fill(replay, 77, [1], [100])
    batch = replay.sample(100).batch
    assert set(batch.mask.sum(dim=1).tolist()) == {1, 3}
    assert (batch.observation[..., 0] == batch.observation[:, :1, 0]).all()
    assert (batch.value.diff(dim=1)[batch.mask] == 1).all()


def test_windows_are_drawn_by_priority_and_weighted_against_it():
    replay = PrioritizedReplay(envs=1, window=1, capacity=10, alpha=0.5, beta=1.0)
    fill(replay, 3, [9])
    replay.prioritize(np.array([0, 1]), np.array([-9.0, 1.0]))
    batch, windows = replay.sample(1000)
    assert np.mean(windows == 0) == pytest.approx(0.75, abs=0.01)
    assert batch.weight[[0, -1]].tolist() == pytest.approx([1 / 3, 1], abs=0.01)


def test_a_late_priority_does_not_revive_an_overwritten_window():
    replay = PrioritizedReplay(envs=1, window=2, capacity=5)
    fill(replay, 6, [99])
    replay.prioritize(np.array([0]), np.array([100.0]))
    assert set(replay.sample(50).batch.observation[:, 0, 1].tolist()) == {2, 3}


def test_each_frame_is_stored_once_as_bytes_and_memory_stops_at_capacity():
    frames, rest = np.ones((4, 64, 64, 3), np.uint8), np.ones(4, bool)
    step = Step(frames, *[rest] * 10)
    PrioritizedReplay(envs=4, window=5, capacity=200).add(step)  # Loads the compiled code.
    tracemalloc.start()
    replay = PrioritizedReplay(envs=4, window=5, capacity=200)
    for _ in range(500):
        replay.add(step)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.1 * 200 * 64 * 64 * 3


def test_an_empty_or_too_small_replay_says_so():
    with pytest.raises(UserError, match="no complete window"):
        PrioritizedReplay(envs=1, window=2).sample(1)
    with pytest.raises(UserError, match="capacity must be at least 44"):
        PrioritizedReplay(envs=4, window=8, capacity=43)


@given(steps=st.integers(20, 300))
def test_a_sequence_comes_with_what_preceded_it_even_at_the_rings_seam(steps):
    replay = SequenceReplay(envs=2, window=4, length=2, burn_in=1, capacity=50)
    fill(replay, steps, [1, 3, 70], [9])
    batch = replay.sample(200).batch
    assert (batch.episode == batch.observation[:, 0, 0]).all()
    assert (batch.step == batch.observation[:, :-1, 1]).all()
    later = batch.step[:, 0] > 0
    before = batch.observation[later, 0] - torch.tensor([0, 1])
    assert (batch.carry.memory[later] == before).all()
    assert (batch.carry.action[later] == before[:, 1] % 2).all()
    assert (batch.last_reward[later] == before[:, 1]).all()


@given(episode=st.integers(1, 30), length=st.integers(1, 9), burn_in=st.integers(0, 8))
def test_sequences_teach_every_step_and_none_is_all_burn_in(episode, length, burn_in):
    burn_in %= length
    replay = SequenceReplay(1, burn_in + length, length, burn_in, capacity=200)
    fill(replay, 100, [episode])
    batch, taught = replay.sample(300).batch, set()
    for step, mask in zip(batch.step, batch.mask, strict=True):
        learned = step[mask][burn_in if step[0] else 0 :][:length].tolist()
        assert learned
        taught.update(learned)
    assert taught == set(range(episode))


def test_a_burn_in_that_would_hide_steps_is_refused():
    with pytest.raises(UserError, match=r"burn_in \(4\) must be less than length \(4\)"):
        SequenceReplay(envs=1, window=9, length=4, burn_in=4)
