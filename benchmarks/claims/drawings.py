"""The figures of docs/results.md."""

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from claims import ROOT
from claims.measures import as_record, runs, values
from structrl.analysis.curves import learning_curves
from structrl.analysis.figures import picture
from structrl.analysis.pictures import faded, sheet
from structrl.envs.dynobs_rules import PALETTE
from structrl.envs.minigrid import draw_view
from structrl.layers import scale_images

FOLDER = ROOT / "docs" / "results"
SUBTASKS = "to the key", "to open the door", "to the box"


def save(name, figure):
    (FOLDER / f"{name}.png").write_bytes(picture(name, "", figure).files["png"])


def curves(task, agents):
    records = {agent: [as_record(run) for run in runs(task, agent)] for agent in agents}
    (FOLDER / f"{task}.svg").write_bytes(learning_curves(task, records, agents).files["svg"])


def levels(task, agents):
    """Each seed's success, on its training levels and on all."""
    figure = Figure((6, 2.8))
    axes = figure.subplots()
    for shift, measure in (-0.15, "return on training levels"), (0.15, "test return"):
        points = [
            (x, row) for row, agent in enumerate(agents) for x in values(task, agent, measure)
        ]
        scores, rows = np.transpose(points)
        axes.scatter(scores, rows + shift, alpha=0.7, label=measure)
    axes.set_yticks(range(len(agents)), agents)
    axes.set(title=task, ylim=(len(agents) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=2)
    save(f"{task}-levels", figure)


def attention(task):
    """The first seed's episode, and under it the filter's attention."""
    film = runs(task, "partial-reasoning")[0]["film"]
    frames = scale_images(torch.from_numpy(PALETTE[film["cells"]]))
    save(f"{task}-attention", faded(frames, torch.tensor(film["heat"])[:, None], film["steps"]))


def predictions(task, agents):
    rows = [
        [(title * (column == 0), draw_view(np.array(view))) for column, view in enumerate(views)]
        for agent in agents
        for title, views in zip(
            ("true", agent), runs(task, agent)[0]["views"].values(), strict=True
        )
    ]
    save(f"{task}-predictions", sheet(rows))


def latent_paths(task, agents):
    figure = Figure((2.4 * len(agents), 2.9))
    for number, agent in enumerate(agents, 1):
        latent = runs(task, agent)[0]["latent"]
        axes = figure.add_subplot(1, len(agents), number, projection="3d", title=agent)
        path = np.transpose(latent["path"])
        axes.plot(*path, color="0.6", linewidth=1)
        axes.scatter(*path, c=[f"C{subtask}" for subtask in latent["subtask"]], depthshade=False)
        axes.scatter(*path[:, -1], color="black", marker="*", s=140)
        axes.set(xticks=[], yticks=[], zticks=[])
    looks = [(f"C{number}", "o") for number in range(len(SUBTASKS))] + [("black", "*")]
    keys = [Line2D([], [], color=colour, marker=marker, linestyle="") for colour, marker in looks]
    figure.legend(keys, [*SUBTASKS, "the end"], loc="outside lower center", ncols=len(keys))
    save(f"{task}-latents", figure)
