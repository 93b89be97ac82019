"""One episode of a trained agent, with all that it computed."""

from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from structrl.agents import Agent, BeliefAgent
from structrl.envs import Task
from structrl.errors import UserError
from structrl.protocols import History
from structrl.training.episodes import Playthrough

MAX_STEPS = 120


class Watched(NamedTuple):
    """T steps, and the T + 1 observations around them."""

    observation: Tensor
    """`[T+1,…]`: the encoder's inputs."""
    action: Tensor
    reward: Tensor
    latent: Tensor
    """`[T+1,L]`"""
    frames: list[NDArray[np.uint8]]
    """What a person would see, if the task can be drawn."""


@torch.no_grad()
def watch(agent: Agent, task: Task, pixels: bool, seed: int = 0) -> Watched:
    """Play greedily on a test level, for at most `MAX_STEPS`."""
    envs = None
    if not pixels:
        with suppress(UserError):
            drawn = replace(task, kwargs=task.kwargs | {"render_mode": "rgb_array"})
            envs = drawn.make(1, "test", 0)
    renders = envs is not None and "rgb_array" in envs.metadata.get("render_modes", ())
    packed, actions, rewards, carry = [], [0], [0.0], None
    frames: list[Any] = []
    with closing(envs or task.make(1, "test", 0)) as envs:
        game = Playthrough(envs, seed)
        while True:
            packed.append(game.packed())
            with suppress(NotImplementedError):
                frames += (envs.render() or ()) if renders else ()
            if not game.playing[0] or len(packed) > MAX_STEPS:
                break
            action, carry = agent.act(
                game.observation, game.reward, game.first, carry, legal=game.legal
            )
            game.step(action)
            actions.append(action[0] - game.spaces.first_action)
            rewards.append(game.reward[0])
    observation = agent.perception.convert(torch.from_numpy(np.concatenate(packed)))
    last_action, last_reward = (
        torch.tensor(np.array(actions)),
        torch.tensor(np.array(rewards, np.float32)),
    )
    if isinstance(agent, BeliefAgent):
        first = torch.arange(len(packed)) == 0
        parts = observation, last_action, last_reward / agent.reward_scale, first
        latent = agent(History._make(part[None] for part in parts))[0].latent[0]
    else:
        latent = torch.cat([agent(part).flatten(1) for part in torch.split(observation, 16)])
    frames = list(map(as_frame, observation)) if pixels else frames
    return Watched(observation, last_action[1:], last_reward[1:], latent, frames)


def as_frame(image: Tensor) -> NDArray[np.uint8]:
    """Bytes `[H,W,3]` of floats `[C,H,W]`: the first three channels, or else the first in grey."""
    colours = image[:3] if len(image) >= 3 else image[:1].expand(3, -1, -1)
    return (colours.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy()
