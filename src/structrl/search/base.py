"""The loop that every tree search shares."""

import sys
from abc import ABC, abstractmethod
from contextlib import nullcontext
from importlib.util import find_spec

import numpy as np
import torch
from numpy.lib import NumpyVersion
from torch import Generator, Tensor, nn

from structrl.errors import UserError, whole
from structrl.legal import mask_illegal
from structrl.protocols import Plan, Simulator, State
from structrl.search.cpu import Cpu
from structrl.search.inspection import Forest
from structrl.search.kernels.steps import FAULTS, begin, finish
from structrl.search.kernels.tree import NODE, ROW, Array, Rule, Tree
from structrl.search.store import make_store
from structrl.states import tensors

# Asking how much memory is free takes longer than a small search.
_SURELY_FITS = 2**27


class TreeSearch(nn.Module, ABC):
    """Grow a tree from each of a batch of roots, on the device where they are."""

    def __init__(self, simulations: int, max_depth: int | None, cuda_graph: bool) -> None:
        super().__init__()
        self.simulations = whole("simulations", simulations, 1)
        self.max_depth = sys.maxsize if max_depth is None else whole("max_depth", max_depth, 1)
        self.cuda_graph = cuda_graph

    def forward(
        self,
        simulator: Simulator,
        state: State,
        generator: Generator | None = None,
        *,
        legal: Tensor | None = None,
        explore: bool = True,
    ) -> Plan:
        """Search from each row of `state`."""
        return self._search(simulator, state, generator, legal, explore)[0]

    def inspect(
        self,
        simulator: Simulator,
        state: State,
        generator: Generator | None = None,
        *,
        legal: Tensor | None = None,
        explore: bool = True,
    ) -> Forest:
        """Search as a call does, and return the finished trees along with the plan."""
        plan, tree, machine = self._search(simulator, state, generator, legal, explore)
        return Forest(plan, machine.host(tree.nodes))

    @abstractmethod
    def _rule(self, explore: bool) -> Rule: ...

    @abstractmethod
    def _noise(
        self, shape: tuple[int, int], device: torch.device, generator: Generator | None
    ) -> Tensor:
        """What `begin` makes the root's noise of."""

    def _machine(self, device: torch.device) -> Cpu:
        if device.type != "cuda":
            return Cpu()
        if find_spec("numba_cuda") is None or NumpyVersion(np.__version__) >= "2.5.0":
            raise UserError(
                "searching on a GPU needs numba-cuda, which needs a NumPy before 2.5: "
                "pip install 'structrl[cuda]'"
            )
        from structrl.search.cuda import Cuda

        return Cuda(device, self.cuda_graph)

    @torch.no_grad()
    def _search(
        self,
        simulator: Simulator,
        root: State,
        generator: Generator | None,
        legal: Tensor | None,
        explore: bool,
    ) -> tuple[Plan, Tree, Cpu]:
        if not (
            isinstance(root, Tensor | tuple)
            and {isinstance(x, Tensor) for x in tensors(root)} == {True}
        ):
            raise UserError(
                f"a state must be a tensor or a tuple of them, not {type(root).__name__}"
            )
        rows, device = tensors(root)[0].shape[0], tensors(root)[0].device
        machine, rule = self._machine(device), self._rule(explore)
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            logits, value = simulator.predict(root)
            logits = mask_illegal(logits, legal)
            actions = logits.shape[1]
            tree = self._allocate(machine, root, rows, actions)
            _require_shapes(rows, actions, logits=logits, value=value)
            logits, value = machine.array(logits), machine.array(value)
            # Where the rule reads no random numbers, arrays of the same shapes stand in.
            noise, draw, source = logits, value, device if generator is None else generator.device
            if rule.noise_fraction or rule.gumbel_scale:
                noise = machine.array(self._noise((rows, actions), source, generator))
            if rule.temperature:
                uniform = torch.rand(rows, generator=generator, dtype=torch.float, device=source)
                draw = machine.array(uniform)
            machine.run(begin, tree, rule, logits, value, noise)
            self._grow(machine, tree, rule, simulator, root)
            plan = (
                machine.empty(np.int64, rows),
                machine.empty(np.float32, rows, actions),
                machine.empty(np.float32, rows),
                machine.empty(np.int64, rows, actions),
            )
            machine.run(finish, tree, rule, draw, *plan)
            _raise_fault(machine.host(tree.rows)["fault"])
        return Plan._make(machine.tensor(part).to(device) for part in plan), tree, machine

    def _allocate(self, machine: Cpu, root: State, rows: int, actions: int) -> Tree:
        nodes = self.simulations + 1
        state_bytes = sum(part.nbytes for part in tensors(root))
        needed = nodes * (rows * (NODE.itemsize + 4 * actions) + state_bytes)
        if needed > _SURELY_FITS and needed > (free := machine.free_bytes()):
            raise UserError(
                f"{self.simulations:,} simulations from {rows:,} roots need "
                f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. Search fewer at once"
            )
        return Tree(
            nodes=machine.empty(NODE, rows, nodes),
            rows=machine.empty(ROW, rows),
            logits=machine.empty(np.float32, rows, nodes + 1, actions),
            request=machine.empty(np.int64, 2, rows),
            curiosity=machine.empty(np.float64, nodes),
        )

    def _grow(
        self, machine: Cpu, tree: Tree, rule: Rule, simulator: Simulator, root: State
    ) -> None:
        rows, _, actions = tree.logits.shape
        store = make_store(root, self.simulations + 1, machine.tensor(tree.request))

        shapes = (rows,), (rows,), (rows, actions), (rows,)

        def simulate(number: int | Tensor) -> None:
            state, reward, discount = simulator.step(*store.requested())
            store.write(number, state)
            logits, value = simulator.predict(state)
            try:
                fits = (reward.shape, discount.shape, logits.shape, value.shape) == shapes
            except AttributeError:
                fits = False
            if not fits:
                _require_shapes(
                    rows, actions, reward=reward, discount=discount, logits=logits, value=value
                )
            machine.advance(tree, rule, reward, discount, logits, value)

        machine.repeat(simulate, self.simulations, tree)


def _require_shapes(rows: int, actions: int, **outputs: Tensor) -> None:
    """The kernels check no bounds, so this does."""
    for name, output in outputs.items():
        if not isinstance(output, Tensor):
            raise UserError(f"the simulator's {name} must be a tensor, not {type(output).__name__}")
        if list(output.shape) != (shape := [rows, actions] if name == "logits" else [rows]):
            raise UserError(f"the simulator's {name} must be {shape}, not {list(output.shape)}")


def _raise_fault(faults: Array) -> None:
    if np.count_nonzero(faults):
        row = np.flatnonzero(faults)[0]
        raise UserError(FAULTS[faults[row]].format(row))
