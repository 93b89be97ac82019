"""What can be checked of other devices with no GPU at hand."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.fx.experimental import _config

import structrl as s
from structrl.protocols import Targets

linux = pytest.mark.skipif(sys.platform != "linux", reason="numba-cuda is installed only on Linux")


def without_gpu(check, **environment):
    command = [sys.executable, Path(__file__).with_name("without_gpu.py"), check]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@linux
def test_the_cuda_kernels_give_the_cpus_plans_and_faults_in_numbas_simulator():
    assert "reward that is not finite (row 5)" in without_gpu("simulate", NUMBA_ENABLE_CUDASIM="1")


@linux
def test_the_cuda_kernels_compile_to_ptx():
    assert without_gpu("compile_to_ptx").split() == ["begin", "advance_row", "finish"]


def meta(*shape, dtype=torch.float):
    return torch.empty(shape, dtype=dtype, device="meta")


@pytest.mark.parametrize("layout", ["flat", "grid"])
@pytest.mark.parametrize("block", [s.MuZeroSimulator, s.ActionValues])
def test_a_simulator_makes_no_tensor_on_another_device(block, layout):
    model = block((4, 8), 3, layout=layout).to("meta")
    flag, action, number = meta(2, 3, dtype=torch.bool), meta(2, 3, dtype=torch.long), meta(2, 3)
    state = model.represent(meta(2, 4, 8))
    fit = model.fit(state, Targets(action, number, number, meta(2, 3, 3), flag, flag, flag))
    stepped = model.step(state, action[:, 0]) if block is s.MuZeroSimulator else ()
    assert all(x.is_meta for x in (*model.predict(state), *fit.losses.values(), *stepped))


@pytest.mark.parametrize("block", [s.MLPPredictor, s.KNNGraphPredictor])
def test_a_belief_and_its_heads_make_no_tensor_on_another_device(block):
    inputs = s.MLPEncoder((2,), 4, symbols=(3, 3)).to("meta")(meta(6, 2)).view(2, 3, 4)
    latent, carry = s.BeliefLSTM(4, 8).to("meta")(inputs, torch.eye(2, 3))
    step = meta(2, 3, dtype=torch.long)
    with _config.patch(meta_nonzero_assume_all_nonzero=True):
        prediction = block(8, 3, 5).to("meta")(latent, step, step)
    assert all(x.is_meta for x in (*carry, prediction, s.QNetwork(8, 3).to("meta")(latent)))
