"""The simulators that every search is given."""

import numpy as np
import torch
from torch.nn.functional import conv2d

DISCOUNT = 0.99
WIDTH = 64
BOARD = (32, 6, 6)


def draw_arrays(batch, actions, model):
    """The roots, the dynamics' weights, each action's embedding, and the head."""
    rng = np.random.default_rng(0)
    state = (WIDTH,) if model == "tiny" else BOARD
    dynamics = (WIDTH, WIDTH) if model == "tiny" else (BOARD[0], BOARD[0], 3, 3)
    shapes = (batch, *state), dynamics, (actions, *state), (np.prod(state), actions + 2)
    scales = 1, np.prod(dynamics[1:]) ** -0.5, 1, np.prod(state) ** -0.5
    return [rng.normal(0, *pair).astype(np.float32) for pair in zip(scales, shapes, strict=True)]


class Tiny:
    """tanh(state·W + E[action]) and a linear head, so that the tree is what is timed."""

    def __init__(self, batch, actions, model, device="cpu"):
        arrays = (torch.from_numpy(x).to(device) for x in draw_arrays(batch, actions, model))
        self.roots, self.dynamics, self.embedding, head = arrays
        self.policy, self.value, self.reward = (
            x.contiguous() for x in (head[:, :-2], head[:, -2], head[:, -1])
        )

    def predict(self, state):
        return state.mm(self.policy), state.mv(self.value)

    def step(self, state, action):
        state = self.embedding.index_select(0, action).addmm_(state, self.dynamics).tanh_()
        return self.outcome(state, state)

    def outcome(self, state, features):
        reward = features.mv(self.reward)
        return state, reward, torch.full_like(reward, DISCOUNT)


class Convolutional(Tiny):
    """A 3×3 convolution in place of W, which takes longer than any of the trees."""

    def predict(self, state):
        return super().predict(state.flatten(1))

    def step(self, state, action):
        state = conv2d(state, self.dynamics, padding=1)
        state = state.add_(self.embedding.index_select(0, action)).tanh_()
        return self.outcome(state, state.flatten(1))


MODELS = {"tiny": Tiny, "convolutional": Convolutional}
