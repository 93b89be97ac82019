"""The properties that most kinds of block share."""

import re
from dataclasses import replace

import torch
from torch import Tensor, nn

from structrl.testing.compare import require, require_alike, require_same, seeded, select
from structrl.testing.subject import Property, Tensors, Trial


def shapes(trial: Trial) -> None:
    outputs = trial()
    for name, shape in trial.subject.shapes(trial.inputs, outputs).items():
        found = list(outputs[name].shape)
        require(found == list(shape), f"{name} must be {list(shape)}, not {found}")


def rows_independent(trial: Trial) -> None:
    # The other rows change, but not the batch's shape, so a random block draws the same numbers.
    twins = {name: x[-1:].expand_as(x) for name, x in trial.inputs.items()}
    alone = select(trial.inputs, slice(-1, None))

    def together() -> Tensors:
        return select(trial(), -1)

    require_same(together, lambda: select(trial(**twins), -1), "another row does")
    require_alike(together, lambda: select(trial(**alone), -1), "its row is given alone")


def inputs_unchanged(trial: Trial) -> None:
    given = {name: x.clone() for name, x in trial.inputs.items()}
    trial.subject.call(trial.block, given)
    for name, x in given.items():
        require(torch.equal(x, trial.inputs[name]), f"{name} was changed in place")


def finite(trial: Trial) -> None:
    floats = {name: x for name, x in trial.inputs.items() if x.is_floating_point()}
    extremes = {
        "ordinary": floats,
        "zero": {name: 0 * x for name, x in floats.items()},
        "tied": {name: x[:1, :1].expand_as(x) for name, x in floats.items()},
        "large": {name: 1e4 * x for name, x in floats.items()},
    }
    if getattr(trial.subject, "symbols", None):
        del extremes["large"], extremes["tied"]
    for kind, changed in extremes.items():
        for name, output in trial(**changed).items():
            # A logit of -inf marks an illegal action.
            usable = output < torch.inf if name.endswith("logits") else output.isfinite()
            require(usable, f"{name} is not finite when the input is made {kind}")


def gradients(trial: Trial) -> None:
    if not isinstance(trial.block, nn.Module):
        return
    with torch.enable_grad():
        trial.block.train()
        terms = [
            (x.nan_to_num() * torch.randn_like(x)).sum()
            for x in trial().values()
            if x.requires_grad
        ]
        torch.autograd.backward(terms)
    for name, weight in trial.block.named_parameters():
        if weight.requires_grad:
            gradient = weight.grad
            # A bias that a softmax cancels is idle, but no fault.
            reached = gradient is not None and (weight.ndim < 2 or gradient.any())
            require(reached, f"{name} gets no gradient")
            require(
                gradient is not None and gradient.isfinite(),
                f"the gradient of {name} is not finite",
            )


def same_seed(trial: Trial) -> None:
    twin = replace(trial, block=trial.subject.build(trial.dim))
    require_same(trial, twin, "the block is built and called again from the same seed")
    require_same(trial, trial, "the block is called again from the same seed")


def state_dict(trial: Trial) -> None:
    if isinstance(trial.block, nn.Module):
        twin = replace(trial, block=trial.subject.build(trial.dim, seed=1))
        seeded(trial)
        twin.block.load_state_dict(trial.block.state_dict())
        require_same(trial, twin, "its state dict is loaded into another instance")


def dtype(trial: Trial) -> None:
    if isinstance(trial.block, nn.Module):
        trial.block.double()
        inputs = {name: x.double() for name, x in trial.inputs.items() if x.is_floating_point()}
        for name, output in _floats(trial(**inputs)).items():
            require(output.dtype == torch.double, f"{name} is {output.dtype} in a float64 block")


def device(trial: Trial) -> None:
    if not isinstance(trial.block, nn.Module):
        return
    other = "cuda" if torch.cuda.is_available() else "meta"
    trial.block.to(other)
    try:
        outputs = trial(**{name: x.to(other) for name, x in trial.inputs.items()})
    except RuntimeError as error:
        # The meta device has no values, so a block that looks at one cannot be followed further.
        if other == "meta" and not re.search("same device|expected device", str(error)):
            return
        raise
    for name, output in outputs.items():
        require(
            output.device.type == other, f"{name} is on {output.device}, not the input's {other}"
        )


def _floats(outputs: Tensors) -> dict[str, Tensor]:
    return {name: x for name, x in outputs.items() if x.is_floating_point()}


SHAPES = Property(shapes)
ROWS_INDEPENDENT = Property(rows_independent, least=2)
OF_ANY_BLOCK = [
    Property(inputs_unchanged),
    Property(finite),
    Property(same_seed, least=2, examples=2),
]
OF_A_NETWORK = [
    *OF_ANY_BLOCK,
    Property(gradients, least=3, examples=2),
    Property(state_dict, least=2, examples=2),
    Property(dtype, examples=1),
    Property(device, least=2, examples=1),
]
