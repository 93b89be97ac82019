"""Following windows whose observations recur, as a gridworld's do, by encoding each just once."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from structrl.agents.batches import Windows
from structrl.agents.belief import BeliefAgent
from structrl.agents.lstm import run_lstm
from structrl.agents.perception import Perception
from structrl.encoders import BeliefLSTM, MLPEncoder
from structrl.layers import OneHot
from structrl.protocols import History, State, Trace

_STEPWISE = {Perception, MLPEncoder, OneHot, BeliefLSTM, nn.Sequential, nn.Identity, nn.LSTM}
_STEPWISE |= {nn.Linear, nn.LayerNorm, nn.ReLU, nn.ELU}


def can_tabulate(agent: BeliefAgent, observation: Tensor) -> bool:
    """Whether observations are apt to recur, and each one's encoding depends on it alone."""
    if type(agent) is not BeliefAgent or type(agent.belief) is not BeliefLSTM:
        return False
    layers = [*agent.perception.modules(), *agent.belief.modules()]
    return (
        observation.is_cpu
        and not observation.is_floating_point()
        and next(agent.belief.parameters()).dtype == torch.float
        and set(map(type, layers)) <= _STEPWISE
        and not any(x._forward_hooks or x._forward_pre_hooks for x in (agent, *layers))
    )


def tabulate(windows: Windows) -> tuple[Tensor, Windows]:
    """The distinct observations, and the windows with each one's number in its place."""
    whole = torch.cat([windows.prefix.observation, windows.history.observation], dim=1)
    rows = whole.numpy().reshape(whole.shape[:2].numel(), -1).view(np.uint8)
    places: dict[bytes, int] = {}
    keys = rows.view(f"V{rows.shape[1]}")[:, 0].tolist()
    first = np.fromiter(map(places.setdefault, keys, range(len(keys))), np.int64)
    kept = np.fromiter(places.values(), np.int64)
    number = torch.from_numpy(kept.searchsorted(first)).view(whole.shape[:2])
    cut = windows.prefix.first.shape[1]
    return whole.flatten(0, 1)[kept], windows._replace(
        prefix=windows.prefix._replace(observation=number[:, :cut]),
        history=windows.history._replace(observation=number[:, cut:]),
    )


class Tabulated:
    """Called as the agent is, with its present weights, on a span of windows that hold numbers."""

    def __init__(self, agent: BeliefAgent, observations: Tensor) -> None:
        lstm = cast("Any", agent.belief).rnn
        self._agent, self._width = agent, lstm.hidden_size
        self._slots, state = agent.perception(observations)
        seen, last = lstm.weight_ih_l0.tensor_split([state[0].numel()], dim=1)
        self._table = linear(state.flatten(1), seen, lstm.bias_ih_l0 + lstm.bias_hh_l0)
        self._weight = torch.cat([lstm.weight_hh_l0.T, last.T])

    def __call__(self, history: History, memory: State | None) -> tuple[Trace, State]:
        number, blank = history.observation, self._table.new_zeros(1, self._width)
        # A window holds one episode, so only its first step can be that episode's.
        memory = tuple(x.where(~history.first[:, :1], 0) for x in memory or (blank, blank))
        last = self._agent.last_step(history).transpose(0, 1)
        outputs, cell = run_lstm(self._table, number.T, last, self._weight, *memory)
        # Only objectives read the slots, and they do so with a gradient.
        read = number if torch.is_grad_enabled() else number[:, :0]
        slots = torch.unflatten(self._slots.index_select(0, read.flatten()), 0, read.shape)
        return Trace(number, slots, outputs), (outputs[:, -1], cell)
