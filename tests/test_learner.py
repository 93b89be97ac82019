from copy import deepcopy

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

import structrl as s
from structrl.agents.targets import unroll_targets
from structrl.errors import UserError
from structrl.protocols import Batch

bootstraps = pytest.mark.parametrize("bootstrap", ["target", "search"])


def make_agent():
    perception = s.Perception(s.MLPEncoder((3,), dim=8))
    agent = s.PlanningAgent(perception, s.MuZeroSimulator((1, 8), 2, width=8), s.MCTS(4))
    torch.nn.init.normal_(agent.simulator.value.weight)
    return agent


def make_batch(lengths, terminates, window=5):
    """Windows of which the first `lengths` steps are real."""
    rows, last = len(lengths), tensor(lengths)[:, None] - 1
    return Batch(
        observation=torch.randn(rows, window + 1, 3),
        action=torch.randint(2, (rows, window)),
        reward=torch.randn(rows, window),
        terminated=(torch.arange(window) == last) & tensor(terminates)[:, None],
        mask=torch.arange(window) <= last,
        policy=torch.randn(rows, window, 2).softmax(dim=-1),
        value=torch.randn(rows, window + 1),
    )


def test_targets_are_zero_beyond_termination_and_unknown_beyond_a_time_limit():
    batch = make_batch([3, 3], [True, False])._replace(reward=tensor([[0.0, 0, 1, 7, 7]] * 2))
    targets = unroll_targets(batch, batch.policy, torch.full((2, 5), 10.0), 0.9, unroll=4, n=5)
    assert_close(targets.value[0], tensor([0.81, 0.9, 1, 0, 0]))
    assert_close(targets.value[1, :3], tensor([8.1, 9, 10]))
    assert_close(targets.reward[0], tensor([0.0, 0, 1, 0, 0]))
    assert targets.known.tolist() == [[True] * 5, [True] * 3 + [False] * 2]
    assert not targets.policy[:, 3:].any()


@bootstraps
def test_padding_adds_no_loss(bootstrap):
    batch = make_batch([1, 2, 2, 5], [True, True, False, False])
    padding, unseen = ~batch.mask, ~torch.nn.functional.pad(batch.mask, (1, 0), value=True)
    scrambled = deepcopy(batch)
    scrambled.reward[padding] = scrambled.policy[padding] = 50.0
    scrambled.value[unseen] = scrambled.observation[unseen] = 50.0
    scrambled.terminated[padding] = True
    scrambled.action[2, 2:] = 1 - batch.action[2, 2:]
    learner = s.MuZeroLearner(make_agent(), unroll=3, n_step=2, bootstrap=bootstrap)
    assert_close(deepcopy(learner).update(scrambled), learner.update(batch))


def test_the_target_network_gives_the_value_after_n_steps_or_at_the_time_limit():
    agent, batch = make_agent(), make_batch([1, 2, 4, 5], [False, True, False, False])
    with torch.no_grad():
        state = agent.eval()(batch.observation.flatten(0, 1))
        batch = batch._replace(value=agent.simulator.predict(state).value.view(4, 6))
    by_network, by_hand = (
        s.MuZeroLearner(deepcopy(agent), unroll=2, n_step=3, bootstrap=bootstrap).update(batch)
        for bootstrap in ("target", "search")
    )
    assert_close(by_network, by_hand, atol=1e-4, rtol=1e-4)


def test_the_target_network_follows_every_so_often():
    learner = s.MuZeroLearner(make_agent(), unroll=2, n_step=3, target_every=2)
    in_step = []
    for _ in range(4):
        learner.update(make_batch([5, 5], [False, False]))
        weights = (agent.simulator.policy.weight for agent in (learner.agent, learner.target))
        in_step.append(torch.equal(*weights))
    assert in_step == [False, True, False, True]


def test_clipped_rewards_are_learned_as_one():
    batch = make_batch([5, 5], [True, True])._replace(reward=torch.ones(2, 5))
    learner = s.MuZeroLearner(make_agent(), unroll=2, n_step=3, clip_rewards=True)
    assert_close(
        deepcopy(learner).update(batch._replace(reward=9 * batch.reward)), learner.update(batch)
    )


def test_importance_weights_scale_the_losses():
    batch, learner = make_batch([5, 5], [True, True]), s.MuZeroLearner(make_agent(), 0.9, 2, 3)
    halved = deepcopy(learner).update(batch._replace(weight=torch.full((2,), 0.5)))
    assert_close(2 * halved["loss"], learner.update(batch)["loss"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"policy": None}, "batch.policy"),
        ({"value": None}, "batch.value"),
        ({"action": torch.zeros(2, 4)}, "must hold 5 steps"),
    ],
)
def test_what_a_batch_lacks_is_named(change, message):
    learner = s.MuZeroLearner(make_agent(), unroll=2, n_step=3, bootstrap="search")
    with pytest.raises(UserError, match=message):
        learner.update(make_batch([5, 5], [True, True])._replace(**change))


@pytest.mark.parametrize("flag", [torch.uint8, torch.long, torch.float])
def test_a_buffers_own_dtypes_give_the_same_update(flag):
    batch, learner = make_batch([2, 4], [True, False]), s.MuZeroLearner(make_agent(), 0.9, 2, 3)
    stored = batch._replace(
        terminated=batch.terminated.to(flag),
        mask=batch.mask.to(flag),
        action=batch.action.to(flag),
        reward=batch.reward.double(),
    )
    assert_close(deepcopy(learner).update(stored), learner.update(batch))


def test_a_loss_that_is_no_number_is_named_and_spares_the_weights():
    batch, learner = make_batch([5, 5], [True, True]), s.MuZeroLearner(make_agent(), 0.9, 2, 3)
    with pytest.raises(UserError, match="value_loss is nan"):
        learner.update(batch._replace(reward=batch.reward * torch.nan))
    assert all(weight.isfinite().all() for weight in learner.agent.parameters())
