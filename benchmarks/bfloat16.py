"""Train with `learner.bfloat16` on any CPU, to compare with the same seed in float32.

python benchmarks/bfloat16.py SEED >> results/bfloat16.jsonl

Matrix products take bfloat16, sum in float32 and round, as a processor with bfloat16 does. The LSTM
rounds after each operation, which is more often than there.
"""

import json
import sys
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import structrl
from structrl.agents import Learner
from structrl.runs.directory import RunDirectory

PRODUCTS = torch.ops.aten.mm.default, torch.ops.aten.addmm.default


class Emulation(TorchDispatchMode):
    products = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation in PRODUCTS and args[0].dtype == torch.bfloat16:
            Emulation.products += 1
            return operation(*(x.float() for x in args), **kwargs or {}).bfloat16()
        return operation(*args, **kwargs or {})


def emulated(learner, batch, update=Learner.update):
    with Emulation():
        return update(learner, batch)


if __name__ == "__main__":
    seed, torch.backends.mkldnn.enabled = int(sys.argv[1]), False
    with (
        TemporaryDirectory() as out,
        patch.object(Learner, "update", emulated),
        patch("structrl.agents.learner.has_bfloat16", return_value=True),
        patch("structrl.encoders.belief.has_bfloat16", return_value=True),
    ):
        settings = {"learner.bfloat16": True}
        run = structrl.train("min-op", "doorkey", seed=seed, out=out, overrides=settings)
        assert Emulation.products
        lines = RunDirectory(run).read_metrics()
        curve = [{key: line.get(key) for key in ("step", "return")} for line in lines]
        scores = {"test": structrl.evaluate(run)._asdict()}
    print(json.dumps({"seed": seed, "scores": scores, "curve": curve}))
