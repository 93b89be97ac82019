"""The checks of each kind of block."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from structrl.errors import UserError, suggestion
from structrl.protocols import State
from structrl.testing import perception, planning, sequential
from structrl.testing.subject import Check, Property, Subject, run_all

type Make = Callable[[int], Any]

_KINDS: dict[str, tuple[Callable[..., Subject], list[Property]]] = {
    "encoder": (perception.Encoder, perception.ENCODER),
    "slots": (perception.Slots, perception.SLOTS),
    "decoder": (perception.Decoder, perception.DECODER),
    "filter": (perception.Filter, perception.FILTER),
    "belief": (sequential.Belief, sequential.BELIEF),
    "predictor": (sequential.Predictor, sequential.PREDICTOR),
    "simulator": (planning.Simulator, planning.SIMULATOR),
    "search": (planning.Search, planning.SEARCH),
}


def checks(kind: str, make: Make, **options: Any) -> list[Check]:
    """A check for each property, to parametrise a test by. `options` are those of `check_KIND`."""
    if kind not in _KINDS:
        raise UserError(f"unknown kind {kind!r}. {suggestion(kind, _KINDS)}")
    if hasattr(make, "forward") and not isinstance(make, type):
        raise UserError("pass a function that builds the block, as in lambda dim: MyBlock(dim)")
    subject, properties = _KINDS[kind]
    return [Check(subject(make, **options), promise) for promise in properties]


def check_encoder(
    make: Make, shape: tuple[int, ...] = (3, 64, 64), symbols: tuple[int, ...] | None = None
) -> None:
    """Check an `Encoder` on observations of `shape`, made of `symbols` if those are given."""
    run_all(checks("encoder", make, shape=shape, symbols=symbols))


def check_slots(make: Make) -> None:
    """Check a `SlotBinder`, built with the tokens' width."""
    run_all(checks("slots", make))


def check_decoder(make: Make) -> None:
    """Check a `Decoder`, built with the slots' width."""
    run_all(checks("decoder", make))


def check_filter(make: Make) -> None:
    """Check a `Filter`, built with the slots' width."""
    run_all(checks("filter", make))


def check_belief(make: Make) -> None:
    """Check a `Belief`, built with the inputs' width."""
    run_all(checks("belief", make))


def check_predictor(make: Make, actions: int = 2) -> None:
    """Check a `Predictor`, built with the latents' width, on actions below `actions`."""
    run_all(checks("predictor", make, actions=actions))


def check_simulator(
    make: Make, size: int = 4, state: Callable[[Tensor], State] | None = None
) -> None:
    """Check a `Simulator`, on states that are made of random sets `[B,size,dim]`.

    `state` makes them. By default its method `represent` does, or else they are `[B,dim]`.
    """
    run_all(checks("simulator", make, size=size, state=state))


def check_search(make: Make) -> None:
    """Check a `Search`, built with a number of simulations."""
    run_all(checks("search", make))
