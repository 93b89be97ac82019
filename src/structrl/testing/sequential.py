"""Beliefs and predictors."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from hypothesis import strategies as st
from torch import Tensor

from structrl.states import tensors
from structrl.testing import strategies
from structrl.testing.common import OF_A_NETWORK, ROWS_INDEPENDENT, SHAPES
from structrl.testing.compare import require_alike, require_same, select, shuffled
from structrl.testing.subject import Property, Subject, Tensors, Trial, ranked


class Belief(Subject):
    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        return strategies.sequences(dim, least).map(strategies.Sequences._asdict)

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        return _named(*block(inputs["inputs"], inputs["first"], None))

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        batch, time = inputs["first"].shape
        shapes = {name: (batch, *part.shape[1:]) for name, part in outputs.items()}
        return shapes | {"latent": (batch, time, ranked(outputs, "latent", "B,T,D")[2])}


def step_by_step(trial: Trial) -> None:
    def stepwise() -> Tensors:
        latents, carry = [], None
        for step in zip(*(torch.split(x, 1, dim=1) for x in trial.inputs.values()), strict=True):
            latent, carry = trial.block(*step, carry)
            latents.append(latent)
        return _named(torch.cat(latents, dim=1), carry)

    require_alike(trial, stepwise, "the steps are given one at a time")


def memory_cleared(trial: Trial) -> None:
    inputs, first = trial.inputs["inputs"], trial.inputs["first"].clone()
    last = first.shape[1] - 1
    # Only one row starts anew, so that a block cannot pass by clearing all or none.
    first[:, last] = torch.arange(len(first)) == 0
    other_past = torch.cat([-inputs[:, :last], inputs[:, last:]], dim=1)
    require_same(
        lambda: {"latent": trial(first=first)["latent"][0, last]},
        lambda: {"latent": trial(first=first, inputs=other_past)["latent"][0, last]},
        "what came before `first` does",
    )

    def after(past: Tensor) -> Tensors:
        carry = trial.block(past[:, :last], first[:, :last], None)[1]
        return {"latent": trial.block(inputs[:, last:], first[:, last:], carry)[0][0]}

    require_same(lambda: after(inputs), lambda: after(other_past), "the carry before `first` does")


def no_later_inputs(trial: Trial) -> None:
    inputs = trial.inputs["inputs"]
    other_future = torch.cat([inputs[:, :-1], -inputs[:, -1:]], dim=1)
    require_same(
        lambda: {"latent": trial()["latent"][:, :-1]},
        lambda: {"latent": trial(inputs=other_future)["latent"][:, :-1]},
        "a later input does",
    )


class Predictor(Subject):
    def __init__(self, make: Callable[[int], Any], actions: int = 2) -> None:
        super().__init__(make)
        self.actions = actions

    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        return strategies.steps(dim, self.actions, least).map(strategies.Steps._asdict)

    def call(self, block: Any, inputs: Tensors) -> Tensors:
        return {"prediction": block(*inputs.values())}

    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        return {"prediction": (*inputs["step"].shape, ranked(outputs, "prediction", "B,T,O")[2])}


def no_later_steps(trial: Trial) -> None:
    step = trial.inputs["step"]
    _require_ignored(trial, step > step[0, 0], "a later step does")


def no_padding(trial: Trial) -> None:
    mask = trial.inputs["mask"].clone()
    mask[-1, 1:] = False
    # Padding may hold any step, so its being late must not be what keeps it out.
    inputs = {**trial.inputs, "mask": mask, "step": trial.inputs["step"] * mask}
    _require_ignored(replace(trial, inputs=inputs), ~mask, "the padding does")


def row_equivariance(trial: Trial) -> None:
    order, mask = shuffled(len(trial.inputs["mask"])), trial.inputs["mask"]
    require_alike(
        lambda: select(select(trial(), order), mask[order]),
        lambda: select(trial(**select(trial.inputs, order)), mask[order]),
        "the rows are permuted, and not just in its order",
    )


def _require_ignored(trial: Trial, ignored: Tensor, when: str) -> None:
    latent, action = trial.inputs["latent"], trial.inputs["action"]
    changed = {"latent": latent.where(~ignored[..., None], -latent), "action": action * ~ignored}
    kept = trial.inputs["mask"] & ~ignored
    require_same(lambda: select(trial(), kept), lambda: select(trial(**changed), kept), when)


def _named(latent: Tensor, carry: Any) -> Tensors:
    return {"latent": latent} | {f"carry[{i}]": part for i, part in enumerate(tensors(carry))}


BELIEF = [
    SHAPES,
    *(Property(test, least=2) for test in (no_later_inputs, memory_cleared, step_by_step)),
    ROWS_INDEPENDENT,
    *OF_A_NETWORK,
]
PREDICTOR = [
    SHAPES,
    *(Property(test, least=2) for test in (no_later_steps, no_padding)),
    Property(row_equivariance, least=2, examples=4),
    *OF_A_NETWORK,
]
