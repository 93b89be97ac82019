"""Run by `make test-gpu`."""

from math import nan
from types import SimpleNamespace

import pytest
import torch
from tables import blank_table, on_gpu, random_table
from torch.testing import assert_close
from toys import QUICK, warmed_up

import structrl
from structrl import MCTS, GumbelMCTS
from structrl.errors import UserError

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
both = pytest.mark.parametrize("kind", [MCTS, GumbelMCTS])


@both
@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize(
    ("graph", "strict"),
    [(True, False), (False, False), (True, True)],
    ids=["graph", "eager", "waits"],
)
def test_a_gpu_gives_the_cpus_plan_on_any_stream(kind, explore, graph, strict):
    table, roots = random_table(0, 1000, 7), torch.arange(1000)
    search, moved = kind(50, cuda_graph=graph), on_gpu(table, strict)
    expected = search(table, roots, torch.Generator().manual_seed(0), explore=explore)
    torch.cuda.synchronize()
    for stream in torch.cuda.current_stream(), torch.cuda.Stream():
        with torch.cuda.stream(stream):
            plan = search(moved, roots.cuda(), torch.Generator().manual_seed(0), explore=explore)
        assert all(part.is_cuda for part in plan)
        assert (plan.visits.cpu() == expected.visits).all(dim=1).float().mean() >= 0.99
        assert (plan.action.cpu() == expected.action).float().mean() >= 0.99


@both
def test_the_loop_is_replayed_and_a_gpus_generator_seeds_it(kind):
    table, calls = on_gpu(random_table(0)), []
    counting = SimpleNamespace(
        predict=table.predict, step=lambda *x: calls.append(1) or table.step(*x)
    )
    plans = [
        kind(30)(counting, torch.arange(64).cuda(), torch.Generator("cuda").manual_seed(0))
        for _ in range(2)
    ]
    assert len(calls) == 2 * 2
    assert_close(*plans)


def test_a_fault_on_the_gpu_is_named():
    table = on_gpu(blank_table(2, 2))
    table.next[:], table.reward[1] = 1, torch.nan
    with pytest.raises(UserError, match="reward"):
        MCTS(20)(table, torch.zeros(3, dtype=torch.long).cuda())


@pytest.mark.parametrize(
    ("agent", "task"),
    [("partial-reasoning", "dynobs-pass"), ("graph-ais", "MiniGrid-Empty-5x5-v0")],
)
@pytest.mark.parametrize("layers", [(), ("paper",)], ids=["compact", "paper"])
def test_a_recipe_trains_on_the_gpu(workdir, agent, task, layers):
    run = structrl.train(agent, task, *layers, steps=200, device="cuda", overrides=QUICK)
    assert structrl.evaluate(run, episodes=2, device="cuda").episodes == 2


LEARNERS = pytest.mark.parametrize(
    "names",
    [
        ("muzero", "dynobs-pass"),
        ("muzero", "CartPole-v1"),
        ("partial-reasoning-topk", "dynobs-pass"),
        ("graph-ais", "doorkey"),
        ("min-ais", "doorkey", "paper"),
    ],
    ids=" ".join,
)


def learner_and_batches(names):
    certain = {"agent.simulator.dropout": 0} if "topk" in names[0] else {}
    settings = {"training.device": "cuda", "learner.bfloat16": False, "learner.learning_rate": 1e-4}
    trainer = warmed_up(*names, **QUICK | settings | certain)
    return trainer.learner, [trainer.replay.sample(32).batch for _ in range(8)]


@LEARNERS
def test_a_replayed_update_equals_a_plain_one_as_the_rate_changes(names):
    (replayed, batches), (plain, _) = (learner_and_batches(names) for _ in range(2))
    plain._recording = None
    for number, batch in enumerate(batches):
        for learner in (replayed, plain):
            learner.optimizer.param_groups[0]["lr"] = 1e-4 * (number % 3)
        assert_close(replayed.update(batch), plain.update(batch), atol=2e-3, rtol=2e-2)
    assert replayed._recording.graph


@LEARNERS
def test_an_update_waits_for_the_gpu_once(names):
    learner, batches = learner_and_batches(names)
    for batch in batches:
        learner.update(batch)
    with pytest.warns(UserWarning, match="ynchroniz") as caught:
        update_with_warnings_of_waits(learner, batches[0])
    assert sum("called a synchronizing" in str(x.message) for x in caught) == 1


def update_with_warnings_of_waits(learner, batch):
    torch.cuda.set_sync_debug_mode("warn")
    try:
        learner.update(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_replayed_update_takes_no_step_on_a_loss_that_is_not_finite():
    learner, batches = learner_and_batches(("r2d2", "doorkey"))
    for batch in batches:
        learner.update(batch)
    before = [weight.clone() for weight in learner.parameters]
    with pytest.raises(UserError, match="value_loss is nan"):
        learner.update(batches[0]._replace(reward=batches[0].reward * nan))
    assert_close(learner.parameters, before, atol=0, rtol=0)


def test_a_run_resumes_on_the_gpu_and_opens_on_the_cpu(workdir):
    run = structrl.train("graph-op", "doorkey", steps=200, device="cuda", overrides=QUICK)
    structrl.resume(run, steps=400)
    assert structrl.evaluate(run, episodes=1).episodes == 1
