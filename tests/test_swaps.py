"""Each block, in each agent that has a place for it."""

import json

import pytest
from toys import QUICK

import structrl
from structrl.catalog import BLOCKS
from structrl.errors import UserError

PLANS, REMEMBERS = "partial-reasoning-graph", "slots-r2d2"
BOTH = PLANS, REMEMBERS
PLACES = {
    "agent.encoder": (BOTH, "CellEncoder ConvEncoder MLPEncoder PatchEncoder ResidualEncoder"),
    "agent.slots": (BOTH, "SlotAttention SoftKMeans"),
    "agent.filter": (BOTH, "MeanPool PassThrough PISoftAttention TopKSemiHard"),
    "agent.objectives.reconstruction.decoder": (BOTH, "PatchDecoder SpatialBroadcastDecoder"),
    "agent.objectives.extra": (BOTH, "LatentObjective ObservationObjective RewardObjective"),
    "agent.objectives.extra.predictor": (
        BOTH,
        "KNNGraphPredictor MatchedMLPPredictor MLPPredictor RandomGraphPredictor",
    ),
    "agent.simulator": ([PLANS], "ActionValues GRUSimulator MuZeroSimulator"),
    "agent.search": ([PLANS], "Greedy GumbelMCTS MCTS"),
    "agent.belief": ([REMEMBERS], "BeliefGRU BeliefLSTM Memoryless"),
    "agent.values": ([REMEMBERS], "DuelingQNetwork QNetwork"),
    "replay": (BOTH, "PrioritizedReplay SequenceReplay"),
    "bonus": (BOTH, "HashBonus NoveltyBonus"),
}
PREDICTING = {"class_path": "LatentObjective", "predictor": "MLPPredictor"}
BESIDE = {
    "CellEncoder": {"learner.n_step": 2},
    "ActionValues": {"agent.search": "Greedy"},
}
ONE_UPDATE = {"training.envs": 2, "training.batch_size": 2, "training.steps_per_update": 20}


@pytest.mark.parametrize(
    ("agent", "place", "block"),
    [
        (a, place, b)
        for place, (agents, blocks) in PLACES.items()
        for a in agents
        for b in blocks.split()
    ],
)
def test_a_block_takes_an_update_in_an_agent(workdir, agent, place, block):
    extra = {"agent.objectives.extra": PREDICTING} if ".extra" in place else {}
    overrides = QUICK | ONE_UPDATE | extra | {f"{place}.class_path": block} | BESIDE.get(block, {})
    task = "doorkey" if block == "CellEncoder" else "dynobs-pass"
    run = structrl.train(agent, task, steps=24, overrides=overrides)
    metrics = json.loads((run / "metrics.jsonl").read_text())
    assert metrics["updates"] == 1
    assert metrics["loss"] > 0
    assert f"class_path: {block}\n" in (run / "recipe.yaml").read_text()


def test_no_block_is_left_out():
    swapped = {block for _, blocks in PLACES.values() for block in blocks.split()}
    always_there = {"BeliefAgent", "PlanningAgent", "MuZeroLearner", "R2D2Learner", "Perception"}
    ours = {block for blocks in BLOCKS.values() for block in blocks}
    assert ours - swapped == always_there | {"ReconstructionObjective"}


@pytest.mark.parametrize(
    ("agent", "overrides", "both"),
    [
        ("muzero", {"agent.simulator": "ActionValues"}, "MCTS does not fit ActionValues"),
        ("r2d2", {"agent.encoder": "CellEncoder"}, "CellEncoder.*DynObs-Pass"),
        ("r2d2", {"agent.filter": "BeliefGRU"}, "BeliefGRU.*ResidualEncoder"),
        ("r2d2", {"agent.filter": "SlotAttention"}, "SlotAttention does not fit ResidualEncoder"),
    ],
)
def test_blocks_that_do_not_fit_are_refused_by_name_before_any_work(
    workdir, agent, overrides, both
):
    with pytest.raises(UserError, match=both):
        structrl.train(agent, "dynobs-pass", overrides=overrides)
    assert not list(workdir.iterdir())
