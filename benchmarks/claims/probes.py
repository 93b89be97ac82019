"""What is measured of a trained agent, besides its return."""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from minigrid.core.constants import OBJECT_TO_IDX, STATE_TO_IDX
from torch.nn.functional import avg_pool2d, cosine_similarity

from structrl import PISoftAttention
from structrl.agents.batches import cast, masked_mean, span, split_burn_in
from structrl.analysis.pictures import attention_map, principal_components, spread_moments
from structrl.analysis.watching import watch
from structrl.config.experiment import build_learning
from structrl.config.recipe import Recipe
from structrl.envs import dynobs_rules as rules
from structrl.runs.opening import open_run
from structrl.training import Trainer, generators, play
from structrl.training.episodes import Playthrough

SEED = 0
DEADLY = rules.ORANGE, rules.CYAN, rules.PINK, rules.PURPLE
THINGS = {"agent": [rules.AGENT], "goal": [rules.GOAL], "yellow": [rules.YELLOW], "deadly": DEADLY}


@torch.no_grad()
def probe(run):
    experiment, step = open_run(run, allow=())
    agent, task, found = experiment.agent, experiment.task.at(step), {}
    with generators.seeded(SEED):
        if "DynObs" in task.id and isinstance(agent.perception.filter, PISoftAttention):
            found |= {"attention": attention(agent, task), "film": film(agent, task)}
        if "observation" in agent.objectives:
            found |= prediction(experiment, task, Recipe(run.read_recipe()))
        if "UnlockPickup" in task.id:
            found["latent"] = latent_paths(agent, task)
        if "BigFish" in task.id:
            found["random_return"] = random_return(task)
    return found


def heat(agent, frames):
    """The share of the filter's attention that each cell `[B,8,8]` gets."""
    slots = agent.perception(frames).slots
    masks = agent.objectives["reconstruction"].decoder(slots).masks
    pixels = attention_map(agent.perception.filter, slots, masks)
    return avg_pool2d(pixels, rules.CELL, divisor_override=1)[:, 0].numpy()


def attention(agent, task):
    """The mean share on one thing of each kind, over frames with yellow and those with none."""
    shares = defaultdict(lambda: defaultdict(list))
    with closing(task.make(64, "test", SEED)) as envs:
        game = Playthrough(envs, SEED)
        for _ in range(60):
            cells = envs.segmentation()[game.playing, :: rules.CELL, :: rules.CELL]
            lit = heat(agent, torch.from_numpy(game.packed()[game.playing]))
            for labels, share in zip(cells, lit, strict=True):
                when = "with yellow" if rules.YELLOW in labels else "without yellow"
                for name, kinds in THINGS.items():
                    shares[when][name] += share[np.isin(labels, kinds)].tolist()
            game.step(agent.act(game.observation)[0])
    return {
        when: {name: float(np.mean(each)) for name, each in things.items() if each}
        for when, things in shares.items()
    }


def film(agent, task):
    """Six moments of the first test episode that shows yellow and is won."""
    for seed in range(100):
        episode = watch(agent, task, pixels=True, seed=seed)
        colours = np.array(episode.frames)[:-1, :: rules.CELL, :: rules.CELL, None]
        cells = (colours == rules.PALETTE).all(axis=-1).argmax(axis=-1)
        if rules.YELLOW in cells and episode.reward.sum() > 0:
            break
    steps = spread_moments(len(cells))
    thousandths = (1000 * heat(agent, episode.observation[steps])).round().astype(int)
    return {"steps": steps, "cells": cells[steps].tolist(), "heat": thousandths.tolist()}


def prediction(experiment, task, recipe):
    """The squared error on new episodes, in batches of the size that the graph was trained on."""
    agent, objective = experiment.agent, experiment.agent.objectives["observation"]
    learner, replay, _ = build_learning(recipe, experiment)
    epsilon = experiment.settings.epsilon_end
    settings = replace(experiment.settings, seed=SEED, learning_starts=10**9, epsilon_start=epsilon)
    with closing(task.make(settings.envs, "test", SEED)) as envs:
        trainer = Trainer(learner, replay, envs, settings)
        while trainer.step < 5_000:
            trainer.advance()
    measures, predictor = defaultdict(list), objective.predictor
    trained = getattr(predictor, "causal", None)
    graphs = {"mlp": None} if trained is None else {"causal": True, "published": False}
    for _ in range(50):
        batch = cast(replay.sample(settings.batch_size).batch, agent.reward_scale)
        windows = split_burn_in(batch, learner.burn_in, learner.frames)
        memory = agent(windows.prefix, windows.memory)[1]
        trace = agent(span(windows.history, 0, learner.length), memory)[0]
        seen = agent.perception.prepare(windows.history.observation)
        for name, predictor.causal in graphs.items():
            report = objective(trace._replace(observation=seen), windows.batch)
            measures[name].append(report.loss / objective.weight)
            if name == "published":
                measures["future share"].append(report.logs["future_share"])
        change = seen.diff(dim=1).square().flatten(2).mean(dim=2)[:, : learner.length]
        measures["no change"].append(masked_mean(change, windows.batch.mask[:, : learner.length]))
    predictor.causal = trained
    given = windows.batch.action, windows.batch.step, windows.batch.mask
    guess = predictor(trace.latent, *(part[:, : learner.length] for part in given))
    views = {"true": seen[:5, 1], "predicted": guess[:5, 0].view_as(seen[:5, 1]).round()}
    return {
        "prediction": {name: float(np.mean(each)) for name, each in measures.items()},
        "views": {name: each.int().tolist() for name, each in views.items()},
    }


def latent_paths(agent, task):
    """How straight the latent moves in 20 episodes, and the first one's path and subtasks."""
    episodes = [watch(agent, task, pixels=True, seed=seed) for seed in range(20)]
    moves = [episode.latent.diff(dim=0) for episode in episodes]
    cosines = [cosine_similarity(each[:-1], each[1:]).mean() for each in moves]
    views = episodes[0].observation
    # A view shows what is carried in the agent's own cell.
    has_key = views[:, 3, 6, 0] == OBJECT_TO_IDX["key"]
    open_door = (views[..., 0] == OBJECT_TO_IDX["door"]) & (views[..., 2] == STATE_TO_IDX["open"])
    subtask = sum(done.cumsum(0) > 0 for done in (has_key, open_door.flatten(1).any(dim=1)))
    return {
        "straightness": float(np.mean(cosines)),
        "path": principal_components(episodes[0].latent).tolist(),
        "subtask": subtask.tolist(),
    }


def random_return(task):
    rng = np.random.default_rng(SEED)
    with closing(task.make(64, "test", SEED)) as envs:
        actions = envs.single_action_space.n
        return play(lambda frames: rng.integers(actions, size=len(frames)), envs, 500).mean_return
