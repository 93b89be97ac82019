import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor
from torch.testing import assert_close

from structrl.returns import n_step_return, squash, two_hot, unsquash


def test_final_reward_reaches_the_n_step_target():
    reward_t, discount_t = tensor([[0.0, 0.0, 1.0]]), tensor([[0.9, 0.9, 0.0]])
    target = n_step_return(reward_t, discount_t, value_t=tensor([[5.0, 5.0, 5.0]]), n=5)
    assert_close(target, tensor([[0.81, 0.9, 1.0]]))


@given(length=st.integers(1, 8), padding=st.integers(0, 3), n=st.integers(1, 10))
def test_n_step_return_equals_a_slow_loop(length, padding, n):
    reward_t, discount_t, value_t = torch.rand(3, 1, length + padding)
    mask = torch.arange(length + padding)[None] < length
    target = n_step_return(reward_t, discount_t, value_t, n, mask)
    for start in range(length):
        end = min(start + n, length)
        expected = value_t[0, end - 1]
        for t in reversed(range(start, end)):
            expected = reward_t[0, t] + discount_t[0, t] * expected
        assert_close(target[0, start], expected)


def test_squash_is_muzeros_transform():
    assert_close(squash(tensor([-8.0, 0.0, 3.0])), tensor([-2.008, 0.0, 1.003]))


@given(st.floats(-5e4, 5e4))
def test_unsquash_undoes_squash(x):
    assert unsquash(squash(tensor(x))).item() == pytest.approx(x, rel=1e-5, abs=1e-12)


def test_two_hot_shares_a_number_between_its_neighbours():
    expected = tensor([[0, 0, 0.75, 0.25, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0, 1]])
    assert_close(two_hot(tensor([0.25, -1.0, 7.0]), bins=5), expected)
