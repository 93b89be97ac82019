import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from structrl.envs import DynObsEnv, DynObsVectorEnv, Task, yardsticks
from structrl.envs.dynobs_rules import CYAN, DOWN, LEFT, ORANGE, PINK, RIGHT, UP, YELLOW
from structrl.errors import UserError
from structrl.training import play

variants = pytest.mark.parametrize("variant", ["Pass", "Collect"])


def staged(agent, obstacle_row=0, first_colour=PINK, collect=False, seed=0):
    """A game with its goal in row 0, and its first obstacle as given."""
    env = DynObsEnv(collect)
    env.reset(seed=seed)
    env.boards.agent[0], env.boards.goal_row[0] = agent, 0
    env.boards.obstacle_rows[0] = obstacle_row, 5, 5, 5
    env.boards.colours[0] = first_colour, ORANGE, CYAN, PINK
    return env


def count(frame, colour):
    return (frame == colour).all(axis=-1).sum()


@variants
def test_gymnasium_accepts_the_environment(variant):
    check_env(gym.make(f"structrl/DynObs-{variant}-v0").unwrapped)


@pytest.mark.parametrize(
    ("variant", "player", "success"),
    [
        ("Pass", yardsticks.random(), 0.02),
        ("Pass", yardsticks.obstacle_blind, 0.31),
        ("Pass", yardsticks.careful, 0.99),
        ("Collect", yardsticks.random(), 0.01),
        ("Collect", yardsticks.obstacle_blind, 0.10),
        ("Collect", yardsticks.careful, 0.41),
    ],
)
def test_the_yardsticks_score_what_the_rules_imply(variant, player, success):
    envs = Task(f"structrl/DynObs-{variant}-v0").make(500, "test", level_seed=0)
    # The figures are rounded, and both they and this run have a sampling error.
    tolerance = 0.005 + 3 * (success * (1 - success) / 20_000) ** 0.5
    assert play(player, envs, 20_000).success_rate == pytest.approx(success, abs=tolerance)


@variants
def test_a_frame_is_laid_out_as_the_rules_say(variant):
    frames, _ = gym.make_vec(f"structrl/DynObs-{variant}-v0", 200).reset(seed=0)
    assert (frames.dtype, frames.shape) == (np.uint8, (200, 64, 64, 3))
    cells = frames[:, ::8, ::8]
    assert (frames == cells.repeat(8, axis=1).repeat(8, axis=2)).all()
    assert (cells[:, [0, -1]] == 100).all()
    assert (cells[:, :, [0, -1]] == 100).all()
    yellow = (255, 255, 0)
    colours = {(255, 140, 0), (0, 255, 255), (255, 105, 180), (140, 40, 220), yellow}
    with_yellow = 0
    for floor in cells[:, 1:-1, 1:-1]:
        columns = floor.swapaxes(0, 1)
        (agent,), *obstacles, (goal,) = ([tuple(c) for c in line if c.any()] for line in columns)
        assert (agent, goal) == ((255, 0, 0), (0, 255, 0))
        assert len({only for (only,) in obstacles} & colours) == 4
        with_yellow += [yellow] in obstacles
    assert with_yellow == (200 if variant == "Collect" else pytest.approx(160, abs=20))


@pytest.mark.parametrize(
    ("start", "action", "end"),
    [((3, 0), UP, (2, 0)), ((3, 0), RIGHT, (3, 1)), ((3, 0), DOWN, (4, 0)), ((3, 0), LEFT, (3, 0))],
)
def test_moves(start, action, end):
    frame, *_ = staged(start).step(action)
    assert tuple(frame[8 + 8 * end[0], 8 + 8 * end[1]]) == (255, 0, 0)


def test_a_touch_after_either_move_ends_the_episode():
    def deaths(obstacle_row, colour=PINK):
        steps = (staged((2, 0), obstacle_row, colour, seed=i).step(RIGHT) for i in range(200))
        return sum(terminated and reward == 0 for _, reward, terminated, *_ in steps)

    assert deaths(obstacle_row=2) == 200
    assert deaths(obstacle_row=3) == pytest.approx(100, abs=25)
    assert deaths(obstacle_row=4) == 0
    assert deaths(obstacle_row=2, colour=YELLOW) == 0


@pytest.mark.parametrize(
    ("collect", "touch", "reward", "yellow_pixels"),
    [(False, False, 1, 64), (False, True, 1, 64), (True, False, 0, 64), (True, True, 1, 0)],
)
def test_the_goal_pays_in_collect_only_once_yellow_is_gone(collect, touch, reward, yellow_pixels):
    env = staged((0 if touch else 4, 0), first_colour=YELLOW, collect=collect)
    assert env.step(RIGHT)[1:3] == (0, False)
    env.boards.agent[0] = 1, 5
    frame, *outcome = env.step(UP)
    assert outcome == [reward, True, False, {"is_success": bool(reward)}]
    assert count(frame, (255, 255, 0)) == yellow_pixels
    assert (count(frame, (255, 0, 0)), count(frame, (0, 255, 0))) == (64, 0)


def test_an_episode_is_truncated_after_fifty_steps():
    env = staged((0, 0))
    assert [env.step(LEFT)[2:4] for _ in range(50)] == [(False, False)] * 49 + [(False, True)]


def test_the_vector_form_resets_on_the_step_after_the_end():
    envs = DynObsVectorEnv(2)
    envs.reset(seed=0)
    truncations = [envs.step(np.array([LEFT, LEFT]))[3].all() for _ in range(102)]
    assert np.flatnonzero(truncations).tolist() == [49, 100]


def test_training_levels_follow_the_level_seed_alone():
    def levels(split, level_seed, seed):
        envs = Task("structrl/DynObs-Pass-v0", levels=16).make(400, split, level_seed)
        return {frame.tobytes() for frame in envs.reset(seed=seed)[0]}

    assert len(levels("train", 0, seed=0)) == 16
    assert levels("train", 0, seed=0) == levels("train", 0, seed=1)
    assert not levels("train", 0, seed=0) & levels("train", 1, seed=0)
    assert len(levels("test", 0, seed=0)) > 390


def test_the_segmentation_gives_each_object_its_own_label():
    env = DynObsEnv()
    frame, _ = env.reset(seed=0)
    labels = env.segmentation()
    assert sorted(np.unique(labels, return_counts=True)[1]) == [64] * 6 + [58 * 64]
    assert np.array_equal(labels == 0, (frame == 0).all(axis=-1) | (frame == 100).all(axis=-1))


@pytest.mark.parametrize("action", [-1, 4, 0.5])
def test_an_unknown_action_is_refused(action):
    with pytest.raises(UserError, match="0, 1, 2 or 3"):
        staged((0, 0)).step(action)
