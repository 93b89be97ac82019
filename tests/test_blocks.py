"""The invariants of the perception blocks and of the learned models."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import structrl as s
from structrl.errors import UserError
from structrl.protocols import Targets

DIM = 8
IMAGE = (3, 16, 24)
SET = (6, DIM)

# Each block, and the shape of one row of its input.
BLOCKS = {
    "conv": (lambda: s.ConvEncoder(IMAGE, DIM, layers=2), IMAGE),
    "patch": (lambda: s.PatchEncoder(IMAGE, DIM, patch=4), IMAGE),
    "residual": (lambda: s.ResidualEncoder(IMAGE, DIM), IMAGE),
    "residual-patch": (lambda: s.ResidualEncoder(IMAGE, DIM, patch=4), IMAGE),
    "mlp": (lambda: s.MLPEncoder((5,), DIM), (5,)),
    "slots": (lambda: s.SlotAttention(DIM, slots=3), SET),
    "broadcast-decoder": (lambda: s.SpatialBroadcastDecoder(DIM, IMAGE, width=4), SET),
    "patch-decoder": (lambda: s.PatchDecoder(DIM, IMAGE, patch=4), SET),
    "soft": (lambda: s.PISoftAttention(DIM, queries=3), SET),
    "top-k": (lambda: s.TopKSemiHard(DIM, queries=3, k=2), SET),
    "pass-through": (s.PassThrough, SET),
}


def each(*names):
    return pytest.mark.parametrize("name", names)


@st.composite
def sets(draw):
    torch.manual_seed(draw(st.integers(0, 999)))
    return torch.randn(draw(st.integers(1, 4)), draw(st.integers(1, 9)), DIM)


def build(name):
    return BLOCKS[name][0]()


def parts(output):
    return output if isinstance(output, tuple) else (output,)


@each(*BLOCKS)
@given(batch=st.integers(1, 4), seed=st.integers(0, 999))
def test_rows_are_independent_and_inputs_are_left_alone(name, batch, seed):
    torch.manual_seed(seed)
    block, inputs = build(name).eval(), torch.rand(batch, *BLOCKS[name][1])
    before = inputs.clone()
    for together, alone in zip(parts(block(inputs)), parts(block(inputs[-1:])), strict=True):
        assert_close(together[-1:], alone, atol=1e-4, rtol=1e-4)
    assert torch.equal(inputs, before)


@each(*BLOCKS)
@pytest.mark.parametrize("fill", [0.0, 1.0, 1e4])
def test_zero_tied_and_large_inputs_give_finite_results(name, fill):
    output = build(name)(torch.full((1, *BLOCKS[name][1]), fill))
    assert all(part.isfinite().all() for part in parts(output))


@each(*(name for name in BLOCKS if name != "pass-through"))
def test_every_parameter_gets_a_gradient(name):
    block = build(name)
    output = parts(block(torch.rand(4, *BLOCKS[name][1])))[0]
    output.backward(torch.randn_like(output))
    assert [key for key, weight in block.named_parameters() if weight.grad.abs().max() < 1e-6] == []


@each(*BLOCKS)
def test_a_state_dict_carries_the_whole_block(name):
    block, twin, inputs = build(name).eval(), build(name).eval(), torch.rand(2, *BLOCKS[name][1])
    twin.load_state_dict(block.state_dict())
    assert_close(twin(inputs), block(inputs))


@pytest.mark.parametrize(
    ("name", "tokens"),
    [("conv", 384), ("patch", 24), ("residual", 6), ("residual-patch", 24), ("mlp", 1)],
)
def test_an_encoder_gives_a_set(name, tokens):
    assert build(name)(torch.rand(2, *BLOCKS[name][1])).shape == (2, tokens, DIM)


@pytest.mark.parametrize("block", [s.PatchEncoder, s.PatchDecoder, s.ResidualEncoder])
def test_patches_must_tile_the_image(block):
    with pytest.raises(UserError, match="5×5 patches do not tile a 16×24 image"):
        block(dim=DIM, shape=IMAGE, patch=5)


@each("soft", "top-k")
@given(slots=sets())
def test_a_filter_ignores_the_order_of_its_slots(name, slots):
    block, order = build(name), torch.randperm(slots.shape[1])
    plain, shuffled = block(slots), block(slots[:, order])
    assert_close(shuffled.state, plain.state)
    assert_close(shuffled.weights, plain.weights[..., order])


@each("soft", "top-k", "pass-through")
@given(slots=sets())
def test_a_filters_weights_sum_to_one_over_slots(name, slots):
    state, weights = build(name)(slots)
    assert weights.shape == (*state.shape[:2], slots.shape[1])
    assert (weights >= 0).all()
    assert_close(weights.sum(dim=-1), torch.ones(state.shape[:2]))


@given(slots=sets(), k=st.integers(1, 10), tied=st.booleans())
def test_top_k_keeps_the_k_heaviest_of_the_soft_weights(slots, k, tied):
    slots = slots[:, :1].expand_as(slots) if tied else slots
    soft, hard = s.PISoftAttention(DIM), s.TopKSemiHard(DIM, k=k)
    hard.load_state_dict(soft.state_dict())
    k = min(k, slots.shape[1])
    heaviest, weights = soft(slots).weights.topk(k).values, hard(slots).weights
    assert ((weights > 0).sum(dim=-1) == k).all()
    assert_close(weights.topk(k).values, heaviest / heaviest.sum(dim=-1, keepdim=True))


@given(tokens=sets())
def test_slots_ignore_the_order_of_tokens_and_share_each_one_out(tokens):
    block, order = build("slots"), torch.randperm(tokens.shape[1])
    plain, shuffled = block(tokens), block(tokens[:, order])
    assert_close(shuffled.slots, plain.slots)
    assert_close(shuffled.attention, plain.attention[..., order])
    assert_close(plain.attention.sum(dim=1), torch.ones(tokens.shape[:2]))


@given(tokens=sets(), count=st.integers(1, 5))
def test_permuting_the_starting_slots_permutes_the_result(tokens, count):
    block, order = build("slots"), torch.randperm(count)
    initial = torch.randn(len(tokens), count, DIM)
    plain, shuffled = block(tokens, initial), block(tokens, initial[:, order])
    assert_close(tuple(shuffled), tuple(part[:, order] for part in plain))


@given(tokens=sets())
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


@each("broadcast-decoder", "patch-decoder")
@given(slots=sets())
def test_a_decoder_mixes_its_parts_by_masks_that_sum_to_one(name, slots):
    block, order = build(name), torch.randperm(slots.shape[1])
    image, masks, drawn = block(slots)
    assert drawn.shape == (*slots.shape[:2], *IMAGE)
    assert_close(masks.sum(dim=1), torch.ones(len(slots), *IMAGE[1:]))
    assert_close(image, torch.einsum("bkhw,bkchw->bchw", masks, drawn))
    assert_close(tuple(block(slots[:, order])), (image, masks[:, order], drawn[:, order]))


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
@given(batch=st.integers(1, 5), seed=st.integers(0, 999))
def test_the_simulators_rows_are_independent(layout, batch, seed):
    torch.manual_seed(seed)
    simulator = s.MuZeroSimulator(SET, 3, width=8, layout=layout).eval()
    for weight in simulator.parameters():
        torch.nn.init.normal_(weight, std=0.2)

    def imagine(percept, action):
        transition = simulator.step(simulator.represent(percept), action)
        return *transition, *simulator.predict(transition.state)

    percept, action = torch.randn(batch, *SET), torch.randint(3, (batch,))
    together = tuple(part[-1:] for part in imagine(percept, action))
    assert_close(together, imagine(percept[-1:], action[-1:]), atol=1e-4, rtol=1e-3)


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
