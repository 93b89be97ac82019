"""Run by `make test-gpu`."""

from types import SimpleNamespace

import pytest
import torch
from tables import blank_table, on_gpu, random_table
from torch.testing import assert_close
from toys import QUICK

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
