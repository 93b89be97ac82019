"""Checks of the CUDA path that each need a process of their own. See test_devices.py."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numba.cuda
import torch
from tables import blank_table, random_table
from torch.testing import assert_close

from structrl import MCTS, GumbelMCTS
from structrl.errors import UserError
from structrl.search.cuda import Cuda, kernel


class InHostMemory(Cuda):
    def _stream(self):
        return 0

    def selected(self):
        return nullcontext()

    def _view(self, memory, dtype, shape):
        return memory.numpy().view(dtype).reshape(shape)


def on(machine, search, *arguments, **keywords):
    search._machine = lambda state: machine(state.device, graph=False)
    return search(*arguments, **keywords)


def simulate():
    table, roots = random_table(0), torch.arange(9)
    for make in MCTS, lambda n: MCTS(n, normalize="tree", max_depth=2), GumbelMCTS:
        for explore in False, True:
            seeds = [torch.Generator().manual_seed(1) for _ in range(2)]
            expected = make(24)(table, roots, seeds[0], explore=explore)
            assert_close(
                on(InHostMemory, make(24), table, roots, seeds[1], explore=explore), expected
            )
    table.reward[5] = torch.nan
    try:
        on(InHostMemory, MCTS(1), table, roots)
    except UserError as error:
        print(error)


def compile_to_ptx():
    from numba.cuda.typing.typeof import typeof

    # The row functions ask the driver which card to compile for, and there is none.
    numba.cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))

    class Compiling(InHostMemory):
        def run(self, step, tree, *arguments):
            kinds = typeof(tree), typeof(arguments)
            ptx, _ = numba.cuda.compile_ptx(kernel(step).py_func, kinds, cc=(9, 0))
            assert ".target sm_90" in ptx
            assert ".entry" in ptx
            print(step.__name__)
            tree.rows["fault"] = tree.request[:] = 0

    on(Compiling, MCTS(1), blank_table(1, 2), torch.tensor([0]))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
