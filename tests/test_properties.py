"""Our own blocks, under the checks that anybody's get."""

import subprocess
import sys

import pytest
import torch
from hypothesis import find

import structrl as s
from structrl.testing import checks

IMAGE = {"shape": (3, 16, 24)}
GRID = {"shape": (3, 5, 2), "symbols": (4, 3) * 15}

BLOCKS = {
    "conv": ("encoder", lambda dim: s.ConvEncoder(**IMAGE, dim=dim, layers=2), IMAGE),
    "patch": ("encoder", lambda dim: s.PatchEncoder(**IMAGE, dim=dim, patch=4), IMAGE),
    "residual": ("encoder", lambda dim: s.ResidualEncoder(**IMAGE, dim=dim), IMAGE),
    "residual-patch": ("encoder", lambda dim: s.ResidualEncoder(**IMAGE, dim=dim, patch=4), IMAGE),
    "mlp": ("encoder", lambda dim: s.MLPEncoder((5,), dim), {"shape": (5,)}),
    "mlp-symbols": ("encoder", lambda dim: s.MLPEncoder(**GRID, dim=dim, norm=True), GRID),
    "cell": ("encoder", lambda dim: s.CellEncoder(**GRID, dim=dim), GRID),
    "slots": ("slots", s.SlotAttention, {}),
    "anonymous-slots": ("slots", lambda dim: s.SlotAttention(dim, 3, 1, anonymous=True), {}),
    "sampled-slots": ("slots", lambda dim: s.SlotAttention(dim, 3, 1, sampled=True), {}),
    "k-means": ("slots", s.SoftKMeans, {}),
    "broadcast": ("decoder", lambda dim: s.SpatialBroadcastDecoder(dim, **IMAGE, width=8), {}),
    "patch-decoder": ("decoder", s.PatchDecoder, {}),
    "soft": ("filter", s.PISoftAttention, {}),
    "top-k": ("filter", s.TopKSemiHard, {}),
    "mean": ("filter", lambda _: s.MeanPool(), {}),
    "pass-through": ("filter", lambda _: s.PassThrough(), {}),
    "lstm": ("belief", lambda dim: s.BeliefLSTM(dim, 5), {}),
    "gru": ("belief", lambda dim: s.BeliefGRU(dim, 5, norm=True), {}),
    "memoryless": ("belief", s.Memoryless, {}),
    "mlp-predictor": ("predictor", lambda dim: s.MLPPredictor(dim, 2, 3), {}),
    "matched": ("predictor", lambda dim: s.MatchedMLPPredictor(dim, 2, 3), {}),
    "graph": ("predictor", lambda dim: s.KNNGraphPredictor(dim, 2, 3), {}),
    "random-graph": ("predictor", lambda dim: s.RandomGraphPredictor(dim, 2, 3), {}),
    "muzero": ("simulator", lambda dim: s.MuZeroSimulator((4, dim), 3, dropout=0.1), {}),
    "grid": ("simulator", lambda dim: s.MuZeroSimulator((4, dim), 3, 0.9, 8, "grid"), {}),
    "gru-simulator": ("simulator", lambda dim: s.GRUSimulator((4, dim), 3, endings=False), {}),
    "mcts": ("search", s.MCTS, {}),
    "mcts-tree": ("search", lambda n: s.MCTS(n, normalize="tree", max_depth=2), {}),
    "gumbel": ("search", s.GumbelMCTS, {}),
    "greedy": ("search", lambda _: s.Greedy(), {}),
}
NETWORKS = [name for name, (kind, *_) in BLOCKS.items() if kind != "search"]


@pytest.mark.parametrize(
    ("block", "check"),
    [
        (name, x)
        for name, (kind, make, given) in BLOCKS.items()
        for x in checks(kind, make, **given)
    ],
)
def test_a_block_keeps_its_promise(block, check):
    check()


def first_input(name):
    kind, make, options = BLOCKS[name]
    subject = checks(kind, make, **options)[0].subject
    inputs = find(subject.inputs(8, least=3), lambda _: True)
    return subject, subject.build(8), inputs


@pytest.mark.parametrize("name", NETWORKS)
def test_a_block_works_under_autocast(name):
    subject, block, inputs = first_input(name)
    with torch.autocast("cpu"):
        outputs = subject.call(block.train(), inputs)
    assert all(output.isfinite().all() for output in outputs.values())
    torch.autograd.backward([x.sum() for x in outputs.values() if x.requires_grad])
    assert all(weight.grad.isfinite().all() for weight in block.parameters())


@pytest.mark.parametrize(
    "name", [x for x in NETWORKS if BLOCKS[x][0] not in ("belief", "predictor")]
)
def test_a_block_compiles_whole(name):
    subject, block, inputs = first_input(name)
    torch.compiler.reset()
    outputs = []
    for call in subject.call, torch.compile(subject.call, fullgraph=True, backend="eager"):
        torch.manual_seed(0)
        outputs.append(call(block, inputs))
    torch.testing.assert_close(*outputs)


def test_importing_blocks_loads_nothing_heavy():
    code = (
        "import sys, structrl.encoders, structrl.filters; from structrl import MuZeroSimulator;"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "torch" in loaded
    assert not loaded & {
        "numba",
        "torch_geometric",
        "gymnasium",
        "jsonargparse",
        "hypothesis",
        "rich",
    }
