"""Tasks and blocks that can be worked out on paper, and settings that make a run take a moment."""

import gymnasium as gym
import numpy as np
from torch import nn

from structrl.config.experiment import build_experiment, build_learning
from structrl.config.layers import compose
from structrl.training import Trainer

QUICK = {
    "training.steps": 64,
    "training.envs": 4,
    "training.batch_size": 4,
    "training.steps_per_update": 8,
    "replay.capacity": 256,
}
PLANNING_AGENTS = [
    "model-free",
    "muzero",
    *(f"partial-reasoning{x}" for x in ("", "-nofilter", "-topk")),
]
BELIEF_AGENTS = ["r2d2", "min-op", "min-ais", "graph-op", "graph-ais"]
CHANGING_TASKS = [f"doorkey-{name}" for name in ("distractors", "growing", "both", "interleaved")]
MINIGRID_TASKS = ["doorkey", "obstructed-maze", "key-corridor", "unlock-pickup", *CHANGING_TASKS]
PROCGEN_TASKS = ["coinrun", "bigfish", "heist"]
VECTORS = {"agent.encoder": {"class_path": "MLPEncoder", "init_args": {"dim": 16}}}


class Counter(gym.Env):
    """Pays 1 a step for `length` steps. It shows the step's number, unless it is `blind`."""

    observation_space = gym.spaces.Box(0, np.inf, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=2, terminates=False, blind=False):
        self.length, self.terminates, self.blind = length, terminates, blind

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        over = self.count == self.length
        observation = np.array([0 if self.blind else self.count], np.float32)
        return observation, 1.0, over and self.terminates, over and not self.terminates, {}


class Corridor(gym.Env):
    """Pays 1 for the actions 1, 0, 1 in a row. A wrong one ends the episode."""

    observation_space = gym.spaces.Box(0, 1, (4,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return np.eye(4, dtype=np.float32)[0], {}

    def step(self, action):
        right = bool(action != self.place % 2)
        self.place += right
        won = self.place == 3
        observation = np.eye(4, dtype=np.float32)[self.place]
        return observation, float(won), won or not right, False, {"is_success": won}


class Cues(gym.Env):
    """Shows two cues in turn, waits, then asks for one of them. The right answer pays 1."""

    observation_space = gym.spaces.Box(0, 1, (6,), np.float32)
    action_space = gym.spaces.Discrete(4)

    def __init__(self, delay=4):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        cues, asked = self.np_random.integers(4, size=2), self.np_random.integers(2)
        codes, self.answer = np.eye(7, 6, dtype=np.float32), cues[asked]
        self.shown = list(codes[[*cues, *[6] * self.delay, 4 + asked, 6]])
        return self.shown.pop(0), {}

    def step(self, action):
        observation, over = self.shown.pop(0), not self.shown
        won = over and bool(action == self.answer)
        return observation, float(won), over, False, {"is_success": won}


class Fork(gym.Env):
    """Action 0 pays 3 and ends the task. Action 1 pays 1, and leads back here.

    That ends the episode too: by a time limit, unless it `terminates`. With a time limit, the
    rewards of 1 would have gone on, so action 1 is the better one.
    """

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, terminates=False, unit=1.0):
        self.terminates, self.unit = terminates, unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        terminated = self.terminates or bool(action == 0)
        return 0, self.unit * (3 if action == 0 else 1), terminated, not terminated, {}


class Masked(gym.Env):
    """Has the actions −1 to 2, of which two are legal at a time. The higher of those pays."""

    observation_space = gym.spaces.Box(0, 1, (4,), np.float32)
    action_space = gym.spaces.Discrete(4, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.deal()

    def deal(self):
        self.mask = self.np_random.permutation([0, 0, 1, 1]).astype(np.int8) * (self.count < 3)
        return self.mask.astype(np.float32), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action + 1], "an illegal action"
        reward, self.count = float(not self.mask[action + 2 :].any()), self.count + 1
        observation, info = self.deal()
        return observation, reward, self.count == 3, False, info


class Restless(Counter):
    """Shows numbers that no seed decides."""

    def step(self, action):
        return np.random.default_rng().random(1, np.float32), *super().step(action)[1:]


class Secret(Counter):
    """Hides a number, from a generator of its own or a global one, and pays it at the end."""

    def __init__(self, own=True, table=None):
        super().__init__(length=7, blind=True)
        self.own, self.table = own, table or {}

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed) if self.own else np.random
        self.secret = self.table.get(0, self.rng.random())
        return super().reset(seed=seed)

    def step(self, action):
        observation, _, terminated, truncated, info = super().step(action)
        return observation, self.secret * truncated, terminated, truncated, info


class Counting(nn.Identity):
    """An encoder whose state is no tensor."""

    calls = 0

    def forward(self, observation):
        self.calls += self.training
        return observation[:, None] + self.calls

    def get_extra_state(self):
        return {"calls": self.calls}

    def set_extra_state(self, state):
        self.calls = state["calls"]


gym.register("Secret-v0", Secret)
gym.register("Fork-v0", Fork)
gym.register("Masked-v0", Masked)
gym.register("Restless-v0", Restless, kwargs={"length": 1000})
gym.register("Cues-v0", Cues)
gym.register("Counter-v0", Counter)
gym.register("Corridor-v0", Corridor)


class Ahead(nn.Module):
    """An objective that reads the sixth observation of each window."""

    def __init__(self, frames: int = 6):
        super().__init__()
        self.frames = frames

    def forward(self, trace, batch):
        return batch.observation[:, 5].float().mean()


class PerRow(nn.Module):
    def forward(self, trace, batch):
        return batch.reward[:, 0]


class Picky(nn.Module):
    def __init__(self, dim):
        assert dim % 2, "odd widths only"


def warmed_up(agent, task, *layers, steps=200, **overrides):
    """A trainer that has played, and not yet learned."""
    recipe = compose(agent, task, layers, overrides | {"training.learning_starts": 10**9})
    experiment = build_experiment(recipe)
    learner, replay, _ = build_learning(recipe, experiment)
    envs = experiment.task.make(experiment.settings.envs, "train", 0)
    trainer = Trainer(learner, replay, envs, experiment.settings)
    while trainer.step < steps:
        trainer.advance()
    return trainer
