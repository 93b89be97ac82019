"""Further losses, each of which fits either agent."""

from collections.abc import Mapping
from math import ceil, prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from structrl.agents.batches import episode_steps, masked_mean
from structrl.errors import UserError, require_at_least, require_fraction, require_positive
from structrl.protocols import Batch, Decoder, Graph, Predictor, Report, Trace
from structrl.simulators import MLPPredictor


def frames_read(objective: nn.Module) -> int:
    """How many observations an objective reads for each traced step, from that step on."""
    return getattr(objective, "frames", 1)


def steps_traced(objective: nn.Module) -> int:
    """The fewest steps that an objective needs in a trace."""
    return getattr(objective, "steps", 1)


class ReconstructionObjective(nn.Module):
    """The squared error of the image that the slots decode to (Alver & Precup, Equation 2).

    Args:
        decoder: Draws the slots, by its method `image` if it has that shortcut.
        weight: The paper's α.
        fraction: The share of each batch to decode, since a decoder costs more than the rest.

    Examples:
        >>> objective = ReconstructionObjective(PatchDecoder(16, shape=(3, 8, 8)))
        >>> ones = torch.ones(2, 5, dtype=torch.long)
        >>> batch = Batch(torch.rand(2, 6, 3, 8, 8), ones, ones, ones == 0, mask=ones == 1)
        >>> trace = Trace(batch.observation, torch.randn(2, 5, 3, 16), torch.randn(2, 5, 16))
        >>> objective(trace, batch).shape
        torch.Size([])
    """

    def __init__(self, decoder: Decoder, weight: float = 1.0, fraction: float = 1.0) -> None:
        super().__init__()
        require_at_least(0, weight=weight)
        require_positive(fraction=fraction)
        require_fraction(fraction=fraction)
        self.decoder = decoder
        self.weight = weight
        self.fraction = fraction

    def forward(self, trace: Trace, batch: Batch) -> Tensor:
        rows, steps = trace.slots.shape[:2]
        slots, image, real = (
            part[: ceil(self.fraction * rows), :steps].flatten(0, 1)
            for part in (trace.slots, trace.observation, batch.mask)
        )
        draw = getattr(self.decoder, "image", lambda slots: self.decoder(slots).image)
        error = mse_loss(draw(slots), image, reduction="none").mean(dim=(1, 2, 3))
        return self.weight * masked_mean(error, real)


class ObservationObjective(nn.Module):
    """The squared error of the next observation, as predicted from each latent and action.

    With a graph for a predictor, and `Batch.episode` given, it also logs `future_share`: the share
    of nodes that a later step of their own episode can reach.

    Args:
        predictor: Gives as many numbers as an observation has.
        weight: The paper's λ.

    Examples:
        >>> objective = ObservationObjective(MLPPredictor(16, actions=2, output_dim=7))
        >>> ones = torch.ones(2, 5, dtype=torch.long)
        >>> batch = Batch(torch.rand(2, 6, 7), ones, ones, ones == 0, mask=ones == 1)
        >>> trace = Trace(batch.observation, torch.randn(2, 5, 3, 16), torch.randn(2, 5, 16))
        >>> objective(trace, batch).loss.shape
        torch.Size([])
    """

    frames = 2

    def __init__(self, predictor: Predictor, weight: float = 0.01) -> None:
        super().__init__()
        require_at_least(0, weight=weight)
        self.predictor = predictor
        self.weight = weight

    @staticmethod
    def inner_sizes(sizes: Mapping[str, Any]) -> dict[str, int]:
        """What a recipe's predictor is built with."""
        return {"dim": sizes["latent_dim"], "output_dim": prod(sizes["shape"])}

    def forward(self, trace: Trace, batch: Batch) -> Report:
        rows, steps, _ = trace.latent.shape
        target = trace.observation[:, 1 : 1 + steps].reshape(rows, steps, -1)
        return self._score(trace.latent, target, batch)

    def _score(self, latent: Tensor, target: Tensor, batch: Batch) -> Report:
        action, step, mask = _steps(batch, latent.shape[1])
        graph, logs = {}, {}
        if isinstance(self.predictor, Graph) and batch.episode is not None:
            nearest = graph["nearest"] = self.predictor.nearest(latent, action, step, mask)
            hears = hears_own_future(nearest, self.predictor.rounds, batch.episode, step)
            logs["future_share"] = masked_mean(hears.float(), mask)
        prediction = self.predictor(latent, action, step, mask, **graph)
        if prediction.shape != target.shape:
            name, shapes = type(self.predictor).__name__, (target.shape, prediction.shape)
            raise UserError("{} must give {}, not {}".format(name, *map(list, shapes)))
        error = mse_loss(prediction, target, reduction="none").mean(dim=-1)
        return Report(self.weight * masked_mean(error, mask), logs)


class LatentObjective(ObservationObjective):
    """The same for the next latent, which is held still: Ni et al.'s self-prediction.

    Examples:
        >>> objective = LatentObjective(MLPPredictor(16, actions=2, output_dim=16))
        >>> ones = torch.ones(2, 5, dtype=torch.long)
        >>> batch = Batch(torch.rand(2, 6, 7), ones, ones, ones == 0, mask=ones == 1)
        >>> trace = Trace(batch.observation, torch.randn(2, 5, 3, 16), torch.randn(2, 5, 16))
        >>> objective(trace, batch).loss.shape
        torch.Size([])
    """

    frames, steps = 1, 2

    @staticmethod
    def inner_sizes(sizes: Mapping[str, Any]) -> dict[str, int]:
        return {"dim": sizes["latent_dim"], "output_dim": sizes["latent_dim"]}

    def forward(self, trace: Trace, batch: Batch) -> Report:
        return self._score(trace.latent[:, :-1], trace.latent[:, 1:].detach(), batch)


class RewardObjective(nn.Module):
    """The squared error of the task's reward, as a two-layer head predicts it.

    With `ObservationObjective`, it makes the latent an approximate information state (AIS).

    Args:
        latent_dim: The latents' width.
        actions: The number of actions.
        width: The head's hidden layer's.
        weight: The loss's.

    Examples:
        >>> objective = RewardObjective(latent_dim=16, actions=2)
        >>> ones = torch.ones(2, 5, dtype=torch.long)
        >>> batch = Batch(torch.rand(2, 6, 7), ones, ones, ones == 0, mask=ones == 1)
        >>> trace = Trace(batch.observation, torch.randn(2, 5, 3, 16), torch.randn(2, 5, 16))
        >>> objective(trace, batch).shape
        torch.Size([])
    """

    def __init__(self, latent_dim: int, actions: int, width: int = 64, weight: float = 1.0) -> None:
        super().__init__()
        require_at_least(0, weight=weight)
        self.head = MLPPredictor(latent_dim, actions, 1, width)
        self.weight = weight

    def forward(self, trace: Trace, batch: Batch) -> Tensor:
        action, step, mask = _steps(batch, trace.latent.shape[1])
        error = self.head(trace.latent, action, step)[..., 0] - batch.reward[:, : action.shape[1]]
        return self.weight * masked_mean(error.square(), mask)


def hears_own_future(nearest: Tensor, rounds: int, episode: Tensor, step: Tensor) -> Tensor:
    """Which nodes `[B,T]` a later step of their own `episode[B]` reaches, in `rounds` hops."""
    heard = torch.arange(len(nearest), device=nearest.device)[:, None]
    for _ in range(rounds):
        heard = torch.cat([heard, nearest[heard].flatten(1)], dim=1)
    episodes, steps = episode[:, None].expand_as(step).flatten(), step.flatten()
    own_future = (episodes[heard] == episodes[:, None]) & (steps[heard] > steps[:, None])
    return own_future.any(dim=1).view(step.shape)


def _steps(batch: Batch, steps: int) -> tuple[Tensor, Tensor, Tensor]:
    """The action, step and mask of a batch's first `steps`."""
    return batch.action[:, :steps], episode_steps(batch)[:, :steps], batch.mask[:, :steps]
