"""Reading a `Batch`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from structrl.devices import transfer
from structrl.errors import UserError
from structrl.protocols import Batch, Carry, History, State
from structrl.states import map_state, rebuild, tensors

_DTYPES = {
    "observation": None,
    **dict.fromkeys(["action", "step", "episode"], torch.long),
    **dict.fromkeys(["terminated", "mask", "legal"], torch.bool),
}


def flatten(batch: Batch) -> list[Tensor]:
    carry = [] if batch.carry is None else [*tensors(batch.carry[0]), batch.carry[1]]
    return [
        torch.as_tensor(part) for part in batch._replace(carry=None) if part is not None
    ] + carry


def unflatten(like: Batch, parts: Sequence[Tensor]) -> Batch:
    """The inverse of `flatten`."""
    rest = iter(parts)
    batch = Batch._make(None if part is None else next(rest) for part in like._replace(carry=None))
    if like.carry is None:
        return batch
    *memory, action = rest
    return batch._replace(carry=Carry(rebuild(like.carry[0], memory), action))


def cast(batch: Batch, reward_scale: Tensor) -> Batch:
    """Move a batch to the device of an agent's `reward_scale`, and into that unit.

    It accepts a buffer's own dtypes: `~` on a flag stored as a number would give nonsense.
    """

    def convert(name: str, part: Any) -> Any:
        if name == "carry":
            return Carry(map_state(Tensor.detach, part.memory), part.action.long())
        part = part.to(dtype=_DTYPES.get(name, torch.float))
        return part / reward_scale if name in ("reward", "last_reward", "value") else part

    parts = unflatten(batch, transfer(flatten(batch), reward_scale.device))._asdict().items()
    return Batch._make(None if part is None else convert(name, part) for name, part in parts)


def episode_steps(batch: Batch) -> Tensor:
    """How far each step `[B,T]` is from its episode's start."""
    if batch.step is not None:
        return batch.step
    if batch.carry is not None:
        raise UserError("a batch with a carry needs batch.step, to tell where its windows start")
    return torch.arange(batch.action.shape[1], device=batch.action.device).expand_as(batch.action)


def shaped_reward(batch: Batch) -> Tensor:
    """What the values learn from: the task's reward, and the exploration bonus."""
    return batch.reward if batch.bonus is None else batch.reward + batch.bonus


class Windows(NamedTuple):
    """A batch, cut where its burn-in ends."""

    memory: State | None
    """As it was stored, before `prefix`."""
    prefix: History
    history: History
    """What follows the prefix. In a window that opens its episode, it starts over with that."""
    batch: Batch
    """The steps of `history`."""


def split_burn_in(batch: Batch, burn_in: int, frames: int) -> Windows:
    """Cut windows of which `frames` observations are read."""
    whole, step = _history(batch), episode_steps(batch)
    rows = torch.arange(len(step), device=step.device)[:, None]
    index = burn_in * (step[:, :1] > 0) + torch.arange(frames - burn_in, device=step.device)
    observation = whole.observation[rows, index]
    history = History(observation, *(part.gather(1, index) for part in whole[1:]))
    per_step = {
        name: part.gather(1, index[:, :-1])
        for name, part in batch._replace(step=step)._asdict().items()
        if name in ("action", "reward", "terminated", "mask", "step", "bonus") and part is not None
    }
    rest = Batch(history.observation, weight=batch.weight, episode=batch.episode, **per_step)
    if batch.legal is not None:
        rest = rest._replace(legal=batch.legal[rows, index])
    return Windows(batch.carry and batch.carry.memory, span(whole, 0, burn_in), history, rest)


def span(history: History, start: int, stop: int | None) -> History:
    return History._make(part[:, start:stop] for part in history)


def _history(batch: Batch) -> History:
    """What the agent was given at each of a window's T + 1 observations."""
    last_action, last_reward = pad(batch.action, (1, 0)), pad(batch.reward, (1, 0))
    if batch.carry is not None:
        last_action[:, 0] = batch.carry.action
    if batch.last_reward is not None:
        last_reward[:, 0] = batch.last_reward
    first = torch.zeros_like(last_action, dtype=torch.bool)
    first[:, 0] = True if batch.carry is None else episode_steps(batch)[:, 0] == 0
    return History(batch.observation, last_action, last_reward, first)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).sum() / mask.sum().clamp(min=1)
