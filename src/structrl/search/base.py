"""The loop that every tree search shares."""

import sys
from abc import ABC, abstractmethod
from importlib.util import find_spec

import numpy as np
import torch
from numpy.lib import NumpyVersion
from torch import Generator, Tensor, nn

from structrl.errors import UserError, whole
from structrl.protocols import Plan, Simulator, State
from structrl.search.compiled import CompiledSimulator
from structrl.search.contract import require_state
from structrl.search.cpu import Cpu
from structrl.search.growth import Growth
from structrl.search.inspection import Forest
from structrl.search.kernels.steps import FAULTS, begin, finish
from structrl.search.kernels.tree import Array, Rule, Tree
from structrl.states import tensors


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
        return Forest(plan, machine.host(tree.nodes).copy())

    @abstractmethod
    def _rule(self, explore: bool) -> Rule: ...

    @abstractmethod
    def _noise(
        self, shape: tuple[int, int], device: torch.device, generator: Generator | None
    ) -> Tensor:
        """What `begin` makes the root's noise of."""

    def _machine(self, state: Tensor) -> Cpu:
        if not state.is_cuda:
            return Cpu()
        if find_spec("numba_cuda") is None or NumpyVersion(np.__version__) >= "2.5.0":
            raise UserError(
                "searching on a GPU needs numba-cuda, which needs a NumPy before 2.5: "
                "pip install 'structrl[cuda]'"
            )
        from structrl.search.cuda import Cuda

        return Cuda(state.device, self.cuda_graph)

    def _search(
        self,
        simulator: Simulator,
        root: State,
        generator: Generator | None,
        legal: Tensor | None,
        explore: bool,
    ) -> tuple[Plan, Tree, Cpu]:
        require_state(root)
        first, rule = tensors(root)[0], self._rule(explore)
        machine, device, nodes = self._machine(first), first.device, self.simulations + 1
        with torch.no_grad(), machine.selected():
            growth = (
                simulator._growth(root, legal, nodes)
                if first.is_cpu and isinstance(simulator, CompiledSimulator)
                else Growth(machine, simulator, root, legal, nodes)
            )
            tree, logits, value = growth.tree, growth.logits, growth.value
            rows, actions = logits.shape
            # Where the rule reads no random numbers, arrays of the same shapes stand in.
            noise, draw, source = logits, value, device if generator is None else generator.device
            if rule.noise_fraction or rule.gumbel_scale:
                noise = machine.array(self._noise((rows, actions), source, generator))
            if rule.temperature:
                uniform = torch.rand(rows, generator=generator, dtype=torch.float, device=source)
                draw = machine.array(uniform)
            machine.run(begin, tree, rule, logits, value, noise)
            growth.grow(rule)
            arrays = (
                machine.empty(np.int64, rows),
                machine.empty(np.float32, rows, actions),
                machine.empty(np.float32, rows),
                machine.empty(np.int64, rows, actions),
            )
            machine.run(finish, tree, rule, draw, *arrays)
            _raise_fault(machine.host(tree.rows)["fault"])
        plan = Plan(*map(machine.tensor, arrays))
        return plan if first.is_cpu else Plan._make(x.to(device) for x in plan), tree, machine


def _raise_fault(faults: Array) -> None:
    if np.count_nonzero(faults):
        row = np.flatnonzero(faults)[0]
        raise UserError(FAULTS[faults[row]].format(row))
