import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn, tensor
from torch.testing import assert_close

from structrl import (
    KNNGraphPredictor,
    LatentObjective,
    MatchedMLPPredictor,
    ObservationObjective,
    RandomGraphPredictor,
)
from structrl.agents.objectives import hears_own_future
from structrl.errors import UserError
from structrl.protocols import Batch, Trace
from structrl.simulators.geometric import find_layer
from structrl.simulators.graph import edge_index
from structrl.simulators.pair_conv import PairConv

DIM, ACTIONS = 6, 3


def overlapping_windows():
    """Three windows of each of two episodes, in which each latent is near the one before."""
    episode, start = torch.cartesian_prod(torch.arange(2), tensor([0, 2, 4])).T
    step = start[:, None] + torch.arange(5)
    paths = 0.1 * torch.randn(2, 9, DIM).cumsum(dim=1)
    return paths[episode[:, None], step], torch.zeros_like(step), step, episode


def depends_on_own_future(predictor):
    latent, action, step, episode = overlapping_windows()
    jacobian = torch.autograd.functional.jacobian(
        lambda latent: predictor(latent, action, step).sum(dim=-1), latent
    )
    depends = jacobian.abs().sum(dim=-1).view(30, 30) > 0
    episodes, steps = episode.repeat_interleave(5), step.flatten()
    assert depends.sum() > 4 * 30
    future = (episodes == episodes[:, None]) & (steps > steps[:, None])
    nearest = predictor.nearest(latent, action, step)
    return (depends & future).any(dim=1), hears_own_future(nearest, 2, episode, step).flatten()


@pytest.mark.parametrize("layer", [None, "GATConv", "SAGEConv", "GraphConv"])
@given(seed=st.integers(0, 99))
def test_no_prediction_depends_on_a_later_step_of_its_episode(layer, seed):
    torch.manual_seed(seed)
    by_gradient, logged = depends_on_own_future(KNNGraphPredictor(DIM, ACTIONS, 2, layer=layer))
    assert not by_gradient.any()
    assert not logged.any()


def test_the_published_graph_does_and_the_logged_share_agrees_with_the_gradients():
    by_gradient, logged = depends_on_own_future(KNNGraphPredictor(DIM, ACTIONS, 2, causal=False))
    assert by_gradient.float().mean() > 0.5
    assert torch.equal(logged, by_gradient)


def test_the_future_can_arrive_by_way_of_another_episode():
    # Node 0 hears from node 2, of the other episode, which hears from node 0's next step.
    nearest, step = tensor([[2], [1], [1], [3]]), tensor([[0, 1], [0, 1]])
    assert not hears_own_future(nearest, 1, tensor([7, 8]), step).any()
    assert hears_own_future(nearest, 2, tensor([7, 8]), step).flatten().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("causal", [True, False])
def test_neighbours_are_the_nearest_allowed_nodes_across_chunks(causal):
    latent, action = torch.randn(30, 10, DIM), torch.randint(ACTIONS, (30, 10))
    step, mask = torch.randint(20, (30, 10)), torch.rand(30, 10) < 0.8
    nearest = KNNGraphPredictor(DIM, ACTIONS, 1, causal=causal).nearest(latent, action, step, mask)
    nodes = torch.cat([latent, torch.eye(ACTIONS)[action]], dim=-1).flatten(0, 1)
    steps, real = step.flatten().tolist(), mask.flatten().tolist()
    for i, distances in enumerate(torch.cdist(nodes, nodes).tolist()):
        allowed = [j for j in range(300) if j != i and real[i] and real[j]]
        allowed = [j for j in allowed if steps[j] <= steps[i] or not causal]
        assert set(nearest[i].tolist()) - {i} == set(sorted(allowed, key=distances.__getitem__)[:4])


@pytest.mark.parametrize(("nodes", "each"), [(100, 4), (3, 2), (1, 1)])
def test_identical_nodes_get_as_many_neighbours_as_exist(nodes, each):
    predictor, zeros = KNNGraphPredictor(DIM, ACTIONS, 2), torch.zeros(nodes, 1).long()
    inputs = torch.ones(nodes, 1, DIM), zeros, zeros
    edges = edge_index(predictor.nearest(*inputs)).unique(dim=1)
    source, target = edges[:, edges[1] < nodes]
    assert target.bincount().tolist() == [each] * nodes
    assert (source == target).any() == (nodes == 1)
    assert predictor(*inputs).isfinite().all()


def test_the_layer_is_an_mlp_of_each_pair_averaged():
    layer, x, edges = PairConv(DIM, 5), torch.randn(3, DIM), tensor([[1, 2, 0, 2], [0, 0, 1, 2]])

    def message(i, j):
        return layer.second(layer.first(torch.cat([x[i], x[j]])).relu())

    expected = [(message(0, 1) + message(0, 2)) / 2, message(1, 0), message(2, 2)]
    assert_close(layer(x, edges), torch.stack(expected))


@pytest.mark.parametrize("frozen", [False, True])
def test_the_fused_layer_has_the_first_and_second_gradients_of_the_plain_one(frozen):
    layer, x, edges = PairConv(DIM, 5), torch.randn(30, DIM), torch.randint(29, (2, 100))
    layer.first.requires_grad_(not frozen)
    wanted = [x.requires_grad_(), *(each for each in layer.parameters() if each.requires_grad)]

    def derivatives():
        first = torch.autograd.grad(layer(x, edges).square().sum(), wanted)
        (slope,) = torch.autograd.grad(layer(x, edges).square().sum(), x, create_graph=True)
        return layer(x, edges), first, torch.autograd.grad(slope.square().sum(), wanted)

    fused, messages = derivatives(), []
    layer.register_message_forward_hook(lambda *seen: messages.append(seen))
    assert_close(fused, derivatives(), atol=1e-4, rtol=1e-4)
    assert len(messages) == 3


@pytest.mark.parametrize("stray", [-1, 3])
def test_an_edge_to_no_node_is_refused(stray):
    with pytest.raises(IndexError, match="not there"):
        PairConv(DIM, 5)(torch.randn(3, DIM), tensor([[0, stray], [1, 2]]))


def test_any_layer_can_be_swapped_in_and_a_misspelled_one_is_named():
    predictor = KNNGraphPredictor(
        DIM, ACTIONS, 2, layer=lambda i, o: find_layer("EdgeConv")(nn.Linear(2 * i, o))
    )
    assert predictor(*overlapping_windows()[:3]).shape == (6, 5, 2)
    with pytest.raises(UserError, match="Did you mean 'GATConv'"):
        KNNGraphPredictor(DIM, ACTIONS, 2, layer="GatConv")


def test_the_observation_objective_scores_the_next_observation_of_real_steps():
    objective = ObservationObjective(lambda latent, *_: latent, weight=0.5)
    observation = tensor([[[9.0, 9], [1, 3], [7, 7]]])
    trace = Trace(observation, slots=None, latent=tensor([[[1.0, 1], [0, 0]]]))
    batch = Batch(observation, torch.zeros(1, 2).long(), None, None, mask=tensor([[True, False]]))
    assert objective(trace, batch).loss == 0.5 * (0 + 4) / 2


def test_the_latent_objective_scores_the_next_latent_and_holds_it_still():
    latent = tensor([[[1.0], [3], [9]]], requires_grad=True)
    batch = Batch(None, torch.zeros(1, 3).long(), None, None, mask=tensor([[True, False, False]]))
    loss = LatentObjective(lambda latent, *_: latent, weight=1)(
        Trace(None, None, latent), batch
    ).loss
    loss.backward()
    assert (loss, latent.grad.flatten().tolist()) == (4, [-4, 0, 0])


@pytest.mark.parametrize("sizes", [(128, 7, 147), (32, 4, 32), (128, 4, 12288)])
def test_the_matched_mlp_has_as_many_parameters_as_the_graph(sizes):
    graph, matched = (
        block(*sizes).parameters() for block in (KNNGraphPredictor, MatchedMLPPredictor)
    )
    assert sum(map(torch.numel, matched)) == pytest.approx(sum(map(torch.numel, graph)), rel=0.01)


def test_random_neighbours_are_drawn_evenly_however_far_they_are():
    predictor, zeros = RandomGraphPredictor(1, 1, 1, neighbors=1), torch.zeros(3, 1).long()
    drawn = [
        predictor.nearest(tensor([[[0.0]], [[1]], [[99]]]), zeros, zeros)[0] for _ in range(400)
    ]
    assert_close(torch.cat(drawn).bincount() / 400, tensor([0, 0.5, 0.5]), atol=0.07, rtol=0)
