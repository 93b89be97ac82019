from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from structrl.agents import Agent, ReconstructionObjective
from structrl.agents.agent import mode
from structrl.envs.task import Envs
from structrl.errors import require_at_least
from structrl.training import generators
from structrl.training.episodes import Episode, Playthrough, mean_return, success_rate
from structrl.training.segmentation import foreground_ari


class Evaluation(NamedTuple):
    episodes: int
    mean_return: float
    success_rate: float | None
    """`None` for a task with no notion of success."""
    slot_ari: float | None = None
    """How well the decoder's masks match the true objects, if there are both."""


def play(
    policy: Callable[[Any], NDArray[Any]], envs: Envs, episodes: int, seed: int = 0
) -> Evaluation:
    """Score a function from observations to actions."""
    return _score(lambda game, _: policy(game.observation), envs, episodes, seed)


@torch.no_grad()
def evaluate(agent: Agent, envs: Envs, episodes: int, seed: int = 0) -> Evaluation:
    """Score an agent's greedy play, and its slots on every frame in which it acts."""
    segmentation = getattr(envs, "segmentation", None)
    objectives = agent.objectives.values()
    decoder = next((x.decoder for x in objectives if isinstance(x, ReconstructionObjective)), None)
    scores: list[float] = []
    carry = None

    def choose(game: Playthrough, scored: NDArray[np.bool_]) -> NDArray[np.int64]:
        nonlocal carry
        if decoder and segmentation and scored.any():
            frames = torch.from_numpy(game.packed()[scored]).to(agent.device)
            masks = decoder(agent.perception(frames).slots).masks
            guesses = masks.max(dim=1).indices.numpy(force=True)
            scores.extend(map(foreground_ari, segmentation()[scored], guesses))
        action, carry = agent.act(
            game.observation, game.reward, game.first, carry, legal=game.legal
        )
        return action

    # Sampled slots draw from torch's generator, which must not disturb a run that is under way.
    require_at_least(0, seed=seed)
    with mode(agent, training=False), generators.seeded(seed):
        result = _score(choose, envs, episodes, seed)
    return result._replace(slot_ari=float(np.mean(scores)) if scores else None)


def _score(
    choose: Callable[[Playthrough, NDArray[np.bool_]], NDArray[Any]],
    envs: Envs,
    episodes: int,
    seed: int,
) -> Evaluation:
    """`choose` is told which of the games are in an episode that counts."""
    require_at_least(1, episodes=episodes)
    require_at_least(0, seed=seed)
    # Each environment plays a fixed share: the first episodes to end would be the short ones.
    owed = np.bincount(np.arange(episodes) % envs.num_envs, minlength=envs.num_envs)
    game = Playthrough(envs, seed)
    scored: list[Episode] = []
    while owed.any():
        for episode in game.step(choose(game, game.playing & (owed > 0))).finished:
            if owed[episode.env]:
                owed[episode.env] -= 1
                scored.append(episode)
    return Evaluation(len(scored), mean_return(scored), success_rate(scored))
