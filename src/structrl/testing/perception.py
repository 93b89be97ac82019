"""Encoders, slots, decoders and filters."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import torch
from hypothesis import strategies as st

from structrl.testing import strategies
from structrl.testing.common import OF_A_NETWORK, ROWS_INDEPENDENT, SHAPES
from structrl.testing.compare import require, require_alike, require_shares, shuffled
from structrl.testing.subject import Property, Subject, Tensors, Trial, ranked


class Encoder(Subject):
    examples = 4

    def __init__(
        self,
        make: Callable[[int], Any],
        shape: tuple[int, ...] = (3, 64, 64),
        symbols: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(make)
        self.shape, self.symbols = shape, symbols

    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        observations = strategies.observations(self.shape, self.symbols, least)
        return st.fixed_dictionaries({"observation": observations})

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        return {"tokens": block(inputs["observation"])}

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        return {"tokens": (len(inputs["observation"]), *ranked(outputs, "tokens", "B,N,D")[1:])}


class Slots(Subject):
    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        return st.fixed_dictionaries({"tokens": strategies.sets(dim, least)})

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        result = block(*inputs.values())
        return {"slots": result.slots, "attention": result.attention}

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        (batch, tokens, _), (_, slots, dim) = (
            inputs["tokens"].shape,
            ranked(outputs, "slots", "B,K,D"),
        )
        return {"slots": (batch, slots, dim), "attention": (batch, slots, tokens)}


def attention_sums_to_one(trial: Trial) -> None:
    require_shares("attention", trial()["attention"], 1, "the slots")


def token_order_invariance(trial: Trial) -> None:
    order = shuffled(trial.inputs["tokens"].shape[1])
    require_alike(
        lambda: _reordered(trial(), order, attention=2),
        lambda: trial(tokens=trial.inputs["tokens"][:, order]),
        "the tokens are permuted",
    )


def initial_slot_equivariance(trial: Trial) -> None:
    if "initial" in signature(getattr(trial.block, "forward", trial.block)).parameters:
        initial = torch.randn_like(trial()["slots"])
        order = shuffled(initial.shape[1])
        require_alike(
            lambda: _reordered(trial(initial=initial), order, slots=1, attention=1),
            lambda: trial(initial=initial[:, order]),
            "the starting slots are permuted, and not just in its order",
        )


class Decoder(Subject):
    examples = 4

    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        return st.fixed_dictionaries({"slots": strategies.sets(dim, min(least, 2), most=3)})

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        result = block(inputs["slots"])
        return {"image": result.image, "masks": result.masks, "parts": result.parts}

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        (batch, slots, _), (_, *image) = inputs["slots"].shape, ranked(outputs, "image", "B,C,H,W")
        return {
            "image": (batch, *image),
            "masks": (batch, slots, *image[1:]),
            "parts": (batch, slots, *image),
        }


def masks_sum_to_one(trial: Trial) -> None:
    require_shares("masks", trial()["masks"], 1, "the slots")


def image_mixes_parts(trial: Trial) -> None:
    outputs = trial()
    mixed = (outputs["masks"][:, :, None] * outputs["parts"]).sum(dim=1)
    require(
        mixed.allclose(outputs["image"], atol=1e-4), "image must be the parts, mixed by the masks"
    )


def slot_equivariance(trial: Trial) -> None:
    order = shuffled(trial.inputs["slots"].shape[1])
    require_alike(
        lambda: _reordered(trial(), order, masks=1, parts=1),
        lambda: trial(slots=trial.inputs["slots"][:, order]),
        "the slots are permuted, and not just in its order",
    )


class Filter(Subject):
    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        return st.fixed_dictionaries({"slots": strategies.sets(dim, least)})

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        result = block(inputs["slots"])
        return {"state": result.state, "weights": result.weights}

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        (batch, slots, _), (_, queries, dim) = (
            inputs["slots"].shape,
            ranked(outputs, "state", "B,Q,D"),
        )
        return {"state": (batch, queries, dim), "weights": (batch, queries, slots)}


def weights_sum_to_one(trial: Trial) -> None:
    require_shares("weights", trial()["weights"], 2, "the slots")


def permutation_invariance(trial: Trial) -> None:
    order = shuffled(trial.inputs["slots"].shape[1])
    queries = {"state": 1, "weights": 1} if getattr(trial.block, "keeps_order", False) else {}
    require_alike(
        lambda: _reordered(_reordered(trial(), order, weights=2), order, **queries),
        lambda: trial(slots=trial.inputs["slots"][:, order]),
        "the slots are permuted",
    )


def _reordered(outputs: Tensors, order: torch.Tensor, **axes: int) -> Tensors:
    return {**outputs, **{name: outputs[name].index_select(x, order) for name, x in axes.items()}}


def _properties(*own: Callable[[Trial], None]) -> list[Property]:
    return [SHAPES, *(Property(test, least=2) for test in own), ROWS_INDEPENDENT, *OF_A_NETWORK]


ENCODER = _properties()
SLOTS = _properties(attention_sums_to_one, token_order_invariance, initial_slot_equivariance)
DECODER = _properties(masks_sum_to_one, image_mixes_parts, slot_equivariance)
FILTER = _properties(weights_sum_to_one, permutation_invariance)
