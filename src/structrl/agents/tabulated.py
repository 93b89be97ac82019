"""Following windows whose observations recur, as a gridworld's do, by encoding each just once."""

from typing import Any, cast

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from structrl.agents.belief import BeliefAgent
from structrl.agents.lstm import TableLSTM
from structrl.agents.objectives import LatentObjective, ObservationObjective, RewardObjective
from structrl.agents.perception import Perception, images_or_numbers
from structrl.encoders import BeliefLSTM, MLPEncoder
from structrl.layers import OneHot
from structrl.protocols import History, State, Trace
from structrl.spaces import Spaces
from structrl.threads import Array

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
    affected = agent, belief, lstm, *layers, *agent.objectives.values()
    return (
        (type(agent), type(belief.norm), type(lstm)) == (BeliefAgent, nn.Identity, nn.LSTM)
        # One layer in one direction, with biases, has four.
        and [weight.dtype for weight in lstm.parameters()] == [torch.float] * 4
        and lstm.bias
        and getattr(convert, "__func__", convert) in _CONVERSIONS
        and set(map(type, layers)) <= _STEPWISE
        and set(map(type, agent.objectives.values())) <= _OBJECTIVES
        and not any(getattr(x, name) for x in affected for name in _HOOKS)
    )


def tabulate(observation: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct observations of windows `[B,T,…]`, and each one's number `[B,T]` among them."""
    each = observation.flatten(0, 1).contiguous()
    kept, number = _distinct(each.view(len(each), -1).view(torch.uint8).numpy())
    return each[torch.from_numpy(kept)], torch.from_numpy(number).view(observation.shape[:2])


@numba.njit(cache=True)
def _distinct(rows: Array) -> tuple[Array, Array]:
    """As `np.unique`'s index and inverse, by hashing, which is many times as fast as its sort."""
    mixers = (np.arange(1, 1 + rows.shape[1]) ** 3 * 2654435761 >> 7).astype(np.uint32)
    places, number = np.full(2 * len(rows) + 1, -1), np.empty(len(rows), np.int64)
    kept: list[int] = []
    for r, row in enumerate(rows):
        mixed = np.uint32(0)
        for i in range(len(row)):
            mixed = np.uint32(mixed + row[i] * mixers[i])
        place = mixed % len(places)
        while places[place] >= 0 and _differ(row, rows[kept[places[place]]]):
            place = (place + 1) % len(places)
        if places[place] < 0:
            places[place] = len(kept)
            kept.append(r)
        number[r] = places[place]
    return np.array(kept), number


@numba.njit(cache=True)
def _differ(one: Array, other: Array) -> bool:
    found = False
    for i in range(len(one)):
        found |= one[i] != other[i]
    return found


class Tabulated:
    """Called as the agent is, with its present weights, on a span of windows that hold numbers."""

    def __init__(self, agent: BeliefAgent, observations: Tensor) -> None:
        lstm = cast("Any", agent.belief).rnn
        self._agent, self._width = agent, lstm.hidden_size
        state = agent.perception(observations).state
        seen, last = lstm.weight_ih_l0.tensor_split([state[0].numel()], dim=1)
        table = linear(state.flatten(1), seen, lstm.bias_ih_l0 + lstm.bias_hh_l0)
        self._lstm = TableLSTM(table, torch.cat([lstm.weight_hh_l0, last], dim=1).T)

    def __call__(self, history: History, memory: State | None) -> tuple[Trace, State]:
        number = history.observation
        memory = memory or (torch.zeros(len(number), self._width, dtype=torch.float),) * 2
        # A window holds one episode, so only its first step can be that episode's.
        opening = history.first[:, 0].nonzero()[:, 0]
        memory = tuple(part.index_fill(0, opening, 0) for part in memory)
        outputs, cell = self._lstm(number, self._agent.last_step(history), *memory)
        # None of `_OBJECTIVES` reads the slots.
        return Trace(number, outputs[:, :, :0], outputs), (outputs[:, -1], cell)


def look_up(table: Tensor, number: Tensor) -> Tensor:
    """As `table[number]`, which copies an entry at a time."""
    return torch.unflatten(table.index_select(0, number.flatten()), 0, number.shape)
