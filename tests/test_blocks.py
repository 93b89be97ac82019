"""What each perception block and learned model does, beyond its protocol."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import structrl as s
from structrl.protocols import Targets
from structrl.testing.strategies import sets

DIM = 8
IMAGE = (3, 16, 24)
SET = (6, DIM)

BLOCKS = {
    "conv": (lambda: s.ConvEncoder(IMAGE, DIM, layers=2), IMAGE),
    "patch": (lambda: s.PatchEncoder(IMAGE, DIM, patch=4), IMAGE),
    "residual": (lambda: s.ResidualEncoder(IMAGE, DIM), IMAGE),
    "residual-patch": (lambda: s.ResidualEncoder(IMAGE, DIM, patch=4), IMAGE),
    "mlp": (lambda: s.MLPEncoder((5,), DIM), (5,)),
    "cell": (lambda: s.CellEncoder((7, 7, 3), (11, 6, 3) * 49, DIM), (7, 7, 3)),
    "slots": (lambda: s.SlotAttention(DIM, slots=3), SET),
    "patch-decoder": (lambda: s.PatchDecoder(DIM, IMAGE, patch=4), SET),
}


def build(name):
    return BLOCKS[name][0]()


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("conv", 384),
        ("patch", 24),
        ("residual", 6),
        ("residual-patch", 24),
        ("mlp", 1),
        ("cell", 49),
    ],
)
def test_an_encoder_gives_a_set(name, tokens):
    assert build(name)(torch.rand(2, *BLOCKS[name][1])).shape == (2, tokens, DIM)


def test_patches_cover_an_image_that_they_do_not_tile():
    encoder, image = s.PatchEncoder(IMAGE, DIM, patch=5), torch.rand(1, *IMAGE, requires_grad=True)
    tokens = encoder(image)
    assert tokens.shape == (1, 4 * 5, DIM)
    assert torch.autograd.grad(tokens.sum(), image)[0][..., -1, -1].all()
    assert s.PatchDecoder(DIM, IMAGE, patch=5)(tokens).image.shape == image.shape


@given(slots=sets(DIM), k=st.integers(1, 10), tied=st.booleans())
def test_top_k_keeps_the_k_heaviest_of_the_soft_weights(slots, k, tied):
    slots = slots[:, :1].expand_as(slots) if tied else slots
    soft, hard = s.PISoftAttention(DIM), s.TopKSemiHard(DIM, k=k)
    hard.load_state_dict(soft.state_dict())
    k = min(k, slots.shape[1])
    heaviest, weights = soft(slots).weights.topk(k).values, hard(slots).weights
    assert ((weights > 0).sum(dim=-1) == k).all()
    assert_close(weights.topk(k).values, heaviest / heaviest.sum(dim=-1, keepdim=True))


@given(tokens=sets(DIM))
def test_folded_slot_attention_equals_the_published_algorithm(tokens):
    block, initial = build("slots"), torch.randn(len(tokens), 3, DIM)
    for row, slots in enumerate(initial):
        inputs = block.token_norm(tokens[row])
        for _ in range(3):
            attention = (block.key(inputs) @ block.query(slots).T / DIM**0.5).softmax(dim=1) + 1e-8
            slots = block.gru((attention / attention.sum(dim=0)).T @ block.value(inputs), slots)
            slots = slots + block.refine(slots)
        assert_close(block(tokens, initial).slots[row], slots)


def test_sampled_starting_slots_differ_between_rows_and_are_learned():
    block = s.SlotAttention(DIM, sampled=True)
    slots = block(torch.randn(1, 5, DIM).expand(2, -1, -1)).slots
    assert not torch.allclose(slots[0], slots[1])
    slots.square().sum().backward()
    assert all(weight.grad.any() for weight in block.start.parameters())


@pytest.mark.parametrize("shape", [(3, 64, 64), (1, 7, 5), (3, 84, 30)])
def test_the_broadcast_decoder_draws_any_shape(shape):
    decoder = s.SpatialBroadcastDecoder(DIM, shape, width=4)
    assert decoder(torch.randn(1, 2, DIM)).image.shape == (1, *shape)


def test_the_patch_decoders_shortcut_draws_the_same_flat_patches():
    block, slots = build("patch-decoder"), torch.randn(2, *SET)
    image = block.image(slots)
    assert torch.equal(image, block(slots).image)
    assert torch.equal(image[..., 4:8, 8:12], image[..., 4:5, 8:9].expand(-1, -1, 4, 4))


layouts = pytest.mark.parametrize("layout", ["flat", "grid"])
models = pytest.mark.parametrize("model", [s.MuZeroSimulator, s.ActionValues])


@layouts
@models
def test_a_models_value_starts_at_zero(layout, model):
    model = model(SET, 3, width=8, layout=layout)
    value = model.predict(model.represent(torch.randn(4, *SET))).value
    assert_close(value, torch.zeros(4))


@layouts
@models
def test_fitting_a_model_reaches_every_parameter(layout, model):
    model = model(SET, 3, width=8, layout=layout)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    noise, known = torch.rand(6, 3), torch.ones(6, 3, dtype=torch.bool)
    policy = torch.rand(6, 3, 3).softmax(dim=-1)
    targets = Targets(torch.randint(3, (6, 3)), noise, noise, policy, noise > 0.5, known, known)
    # The heads start at zero, so the layers before them hear of the loss from the second step.
    for _ in range(2):
        optimizer.zero_grad()
        fit = model.fit(model.represent(torch.randn(6, *SET)), targets)
        sum(fit.losses.values()).sum().backward()
        optimizer.step()
    assert [key for key, weight in model.named_parameters() if not weight.grad.any()] == []


def test_k_means_moves_each_centre_to_the_mean_of_its_nearest_tokens():
    tokens = torch.tensor([[[1.0, -1], [1, -1], [-1, 1]]])
    slots, attention = s.SoftKMeans(2, sharpness=99)(tokens, torch.tensor([[[0.0, 1], [1, 0]]]))
    assert_close(slots, tokens[:, [2, 0]])
    assert_close(attention, torch.tensor([[[0.0, 0, 1], [1, 1, 0]]]))


@pytest.mark.parametrize("given", [False, True])
def test_slot_attention_gives_a_large_batch_what_it_gives_each_row(given):
    block, tokens = s.SlotAttention(64, 3), torch.randn(5, 8192, 64)
    initial = torch.randn(5, 3, 64) if given else None
    rows = [block(tokens[n : n + 1], initial[n : n + 1] if given else None) for n in range(5)]
    assert_close(list(block(tokens, initial)), [torch.cat(x) for x in zip(*rows, strict=True)])
