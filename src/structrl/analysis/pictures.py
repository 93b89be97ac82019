"""The papers' pictures, from one episode of a trained agent."""

import io
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from structrl.agents import LatentObjective, ObservationObjective, ReconstructionObjective
from structrl.analysis.figures import Picture, picture
from structrl.analysis.watching import Watched, as_frame, watch
from structrl.config.experiment import Experiment
from structrl.protocols import Filter, Reconstruction
from structrl.training import generators

_MOMENTS = 6
_MOST_SLOTS = 16
_ANIMATION_SIDE = 256
_FADING = "The filter's attention: the less of it a pixel gets, the more it is faded."


def pictures(experiment: Experiment, step: int) -> list[Picture]:
    """Those that the agent has the blocks for."""
    with torch.no_grad(), generators.seeded(0):
        return list(_pictures(experiment, step))


def _pictures(experiment: Experiment, step: int) -> Iterator[Picture]:
    agent, kind = experiment.agent, experiment.spaces.kind
    episode = watch(agent, experiment.task.at(step), pixels=kind == "pixels")
    if episode.frames:
        yield _animation(episode)
    yield _latent_path(episode.latent)
    steps = len(episode.action)
    moments = spread_moments(steps)
    for objective in agent.objectives.values():
        if isinstance(objective, ReconstructionObjective) and kind == "pixels":
            frames = episode.observation[moments]
            slots = agent.perception(frames).slots
            drawn = objective.decoder(slots)
            yield _slots(frames[0], Reconstruction._make(part[0] for part in drawn))
            if agent.perception.filter is not None:
                heat = attention_map(agent.perception.filter, slots, drawn.masks)
                yield picture("attention", _FADING, faded(frames, heat, moments))
        elif isinstance(objective, ObservationObjective) and not isinstance(
            objective, LatentObjective
        ):
            given = episode.latent[:-1], episode.action, torch.arange(steps)
            true = episode.observation[1:]
            predicted = objective.predictor(*(part[None] for part in given)).view(true.shape)
            yield _predictions(true, predicted, moments, experiment)


def spread_moments(steps: int) -> list[int]:
    return sorted(set(np.linspace(0, steps - 1, _MOMENTS).round().astype(int).tolist()))


def _animation(episode: Watched) -> Picture:
    scale = _ANIMATION_SIDE / max(episode.frames[0].shape[:2])
    size: Any = tuple(max(round(side * scale), 1) for side in episode.frames[0].shape[1::-1])
    resample = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BOX
    first, *rest = (Image.fromarray(frame).resize(size, resample) for frame in episode.frames)
    pauses = [min(400, 8000 // len(episode.frames))] * len(rest) + [1200]
    first.save(
        file := io.BytesIO(), "gif", save_all=True, append_images=rest, duration=pauses, loop=0
    )
    caption = f"{len(rest)} steps on a test level, with a return of {episode.reward.sum():.3g}."
    return Picture("playing", caption, {"gif": file.getvalue()})


def principal_components(latent: Tensor) -> Tensor:
    """The first three, of `[T,L]`."""
    left, sizes, _ = torch.linalg.svd(latent - latent.mean(dim=0), full_matrices=False)
    return torch.nn.functional.pad(left * sizes, (0, 2))[:, :3]


def _latent_path(latent: Tensor) -> Picture:
    points = principal_components(latent).numpy()
    figure = Figure((6, 2.7))
    for axes, component in zip(figure.subplots(1, 2), (1, 2), strict=True):
        path = points[:, 0], points[:, component]
        axes.plot(*path, color="0.75", linewidth=1, zorder=0)
        dots = axes.scatter(*path, c=np.arange(len(points)), s=22)
        axes.set(xlabel="component 1", ylabel=f"component {component + 1}", xticks=[], yticks=[])
    figure.colorbar(dots, label="step", ticks=[0, len(points) - 1])
    return picture("latent", "The latent's path, in its principal components.", figure)


def _slots(frame: Tensor, drawn: Reconstruction) -> Picture:
    # Slots that share an object with others, or hold nothing, come last.
    strength = drawn.masks.amax(dim=(1, 2))
    shown = strength.argsort(descending=True, stable=True)[:_MOST_SLOTS].tolist()
    rows = []
    for start in range(0, len(shown), 8):
        slots = shown[start : start + 8]
        masks = [(f"slot {k}", as_frame(drawn.masks[k][None])) for k in slots]
        parts = [
            ("", as_frame(torch.lerp(frame.new_ones(()), drawn.parts[k], drawn.masks[k])))
            for k in slots
        ]
        opening = [("frame", as_frame(frame)), ("redrawn", as_frame(drawn.image))]
        rows += [
            [opening[0] if start == 0 else None, *masks],
            [opening[1] if start == 0 else None, *parts],
        ]
    caption = "Each slot's mask, and under it what the slot draws there."
    return picture("slots", caption, sheet(rows))


def attention_map(filter: Filter, slots: Tensor, masks: Tensor) -> Tensor:
    """Each pixel's share `[B,1,H,W]` of the filter's attention."""
    weights = filter(slots).weights.mean(dim=1)
    # A slot's weight is spread over its mask, so a large background does not outshine an object.
    areas = masks.sum(dim=(2, 3), keepdim=True).clamp(min=1)
    return torch.sum(weights[..., None, None] * masks / areas, dim=1, keepdim=True)


def faded(frames: Tensor, heat: Tensor, moments: list[int]) -> Figure:
    """Frames `[B,C,H,W]`, and under each a copy that is paler where its `heat` is less."""
    lit = (heat / heat.amax(dim=(2, 3), keepdim=True)).sqrt()
    rows = [
        [(f"step {step}", as_frame(frame)) for step, frame in zip(moments, frames, strict=True)],
        [("", as_frame(frame)) for frame in torch.lerp(0.9 + frames / 10, frames, lit)],
    ]
    return sheet(rows)


def _predictions(true: Tensor, predicted: Tensor, moments: list[int], run: Experiment) -> Picture:
    if draw := _painter(run):
        rows = [
            [(f"{name} {step + 1}", draw(observations[step])) for step in moments]
            for name, observations in (("true", true), ("predicted", predicted))
        ]
        return picture("predictions", "Each next observation, and its prediction.", sheet(rows))
    figure = Figure((6, 2.7))
    axes = figure.subplots()
    for observations, dashes in ((true, "-"), (predicted, ":")):
        axes.set_prop_cycle(None)
        axes.plot(observations.flatten(1)[:, :6].numpy(), dashes)
    axes.set(xlabel="step")
    caption = "The next observation's first entries (solid), and their predictions (dotted)."
    return picture("predictions", caption, figure)


def _painter(run: Experiment) -> Any:
    """A function that draws one of the encoder's inputs, if they can be drawn."""
    if run.spaces.kind == "pixels":
        return as_frame
    if run.spaces.kind == "grids":
        from structrl.envs.minigrid import draw_view, is_view

        if is_view(run.spaces.symbols):
            return lambda view: draw_view(view.numpy())
    return None


def sheet(rows: Sequence[Sequence[tuple[str, Any] | None]]) -> Figure:
    """Rows of titled images. Laying them out by hand is several times as fast as axes that fit."""
    columns = max(map(len, rows))
    side = min(1.3, 9 / columns)
    figure = Figure((columns * side, ceil(12 * len(rows) * side) / 10))
    figure.set_layout_engine("none")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                left, bottom = (column + 0.04) / columns, 1 - (row + 0.98) / len(rows)
                axes = figure.add_axes((left, bottom, 0.92 / columns, 0.78 / len(rows)))
                axes.imshow(cell[1])
                axes.set(xticks=[], yticks=[])
                axes.set_title(cell[0], pad=3)
                axes.spines[:].set(visible=True, color="0.8")
    return figure
