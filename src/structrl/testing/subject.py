"""A block under test, and running one property on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from torch import Tensor, nn

from structrl.testing import strategies

type Tensors = Mapping[str, Tensor]


class Subject(ABC):
    """How to build, feed and call one kind of block."""

    widths: ClassVar[st.SearchStrategy[int]] = strategies.widths
    examples: ClassVar[int] = 12

    def __init__(self, make: Callable[[int], Any]) -> None:
        self.make = make

    @abstractmethod
    def inputs(self, dim: int, least: int) -> st.SearchStrategy[Tensors]:
        """Batch-first inputs with at least `least` rows, and as many elements in each."""

    @abstractmethod
    def call(self, block: Any, inputs: Tensors) -> Tensors:
        """The block's batch-first outputs, by name."""

    @abstractmethod
    def shapes(self, inputs: Tensors, outputs: Tensors) -> Mapping[str, tuple[int, ...]]:
        """What the protocol says that each output's shape is."""

    def build(self, dim: int, seed: int = 0) -> Any:
        torch.manual_seed(seed)
        block = self.make(dim)
        if isinstance(block, nn.Module):
            # A layer that starts at zero would hide the faults of all those before it.
            for weight in block.eval().parameters():
                if not nn.parameter.is_lazy(weight) and weight.requires_grad and not weight.any():
                    nn.init.normal_(weight, std=0.1)
        return block


@dataclass(frozen=True)
class Trial:
    """One block, in eval mode, and one input for it."""

    subject: Subject
    dim: int
    block: Any
    inputs: Tensors

    def __call__(self, **changed: Tensor) -> Tensors:
        """The outputs, for a copy of the inputs with some of them `changed`."""
        inputs = {name: x.clone() for name, x in {**self.inputs, **changed}.items()}
        return self.subject.call(self.block, inputs)


class Property(NamedTuple):
    test: Callable[[Trial], None]
    least: int = 1
    """The fewest rows, and elements in each, on which it can fail."""
    examples: int | None = None


@dataclass(frozen=True)
class Check:
    """One property of one block. Call it to test that; pytest names it by the property."""

    subject: Subject
    promise: Property

    @property
    def __name__(self) -> str:
        return self.promise.test.__name__

    def __call__(self) -> None:
        subject, (test, least, examples) = self.subject, self.promise
        cases = subject.widths.flatmap(
            lambda dim: st.tuples(st.just(dim), subject.inputs(dim, least))
        )

        @settings(
            settings.get_profile("default"),
            max_examples=examples or subject.examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @given(cases)
        def run(case: tuple[int, Tensors]) -> None:
            with _blamed(self.__name__, *case), torch.no_grad():
                test(Trial(subject, case[0], subject.build(case[0]), case[1]))

        with torch.random.fork_rng():
            run()


def run_all(checks: Sequence[Check]) -> None:
    for check in checks:
        check()


@contextmanager
def _blamed(name: str, dim: int, inputs: Tensors) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problem = error if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        shapes = ", ".join(f"{key}{list(x.shape)}" for key, x in inputs.items())
        values = "".join(f"\n{key} = {x}" for key, x in inputs.items() if x.numel() <= 64)
        message = f"{name}: {problem}\nSmallest input: built at {dim}, {shapes}{values}"
        raise AssertionError(message) from error


def ranked(outputs: Tensors, name: str, axes: str) -> tuple[int, ...]:
    """The shape of an output that must have these `axes`."""
    if (output := outputs[name]).ndim != len(axes.split(",")):
        raise AssertionError(f"{name} must be [{axes}], not {list(output.shape)}")
    return tuple(output.shape)
