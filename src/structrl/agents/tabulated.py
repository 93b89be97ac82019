"""Following windows whose observations recur, as a gridworld's do, by encoding each just once."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from structrl.agents.batches import Windows
from structrl.agents.belief import BeliefAgent
from structrl.agents.lstm import run_lstm
from structrl.agents.objectives import LatentObjective, ObservationObjective, RewardObjective
from structrl.agents.perception import Perception, images_or_numbers
from structrl.encoders import BeliefLSTM, MLPEncoder
from structrl.layers import OneHot
from structrl.protocols import History, State, Trace
from structrl.spaces import Spaces

_STEPWISE = {
    Perception,
    MLPEncoder,
    OneHot,
    nn.Sequential,
    nn.Linear,
    nn.LayerNorm,
    nn.ReLU,
    nn.ELU,
}
_CONVERSIONS = images_or_numbers, Tensor.float, Spaces.convert
_OBJECTIVES = {LatentObjective, ObservationObjective, RewardObjective}
_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def can_tabulate(agent: BeliefAgent, observation: Tensor) -> bool:
    """Whether observations are apt to recur, and nothing in the agent could tell the difference."""
    belief, convert = agent.belief, agent.perception.convert
    if not observation.is_cpu or observation.is_floating_point() or type(belief) is not BeliefLSTM:
        return False
    lstm, layers = belief.rnn, list(agent.perception.modules())
    return (
        (type(agent), type(belief.norm), type(lstm)) == (BeliefAgent, nn.Identity, nn.LSTM)
        # One layer in one direction, with biases, has four.
        and [weight.dtype for weight in lstm.parameters()] == [torch.float] * 4
        and lstm.bias
        and getattr(convert, "__func__", convert) in _CONVERSIONS
        and set(map(type, layers)) <= _STEPWISE
        and set(map(type, agent.objectives.values())) <= _OBJECTIVES
        and not any(getattr(x, name) for x in (agent, belief, lstm, *layers) for name in _HOOKS)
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
