"""`R2D2Learner` in a loop of your own, with a list of whole episodes for a buffer."""

import random

import gymnasium as gym
import numpy as np
import torch

from structrl import BeliefAgent, BeliefLSTM, MLPEncoder, Perception, QNetwork, R2D2Learner
from structrl.protocols import Batch

TIME_LIMIT = 16


def play(env, agent, epsilon, window):
    """Return one episode, as a `Batch` with no batch axis, padded to `window` steps."""
    observations = np.zeros((window + 1, 16), np.float32)
    actions, rewards, ends, mask = np.zeros((4, window))
    observations[0], carry = env.reset()[0], None
    for t in range(TIME_LIMIT):
        action, carry = agent.act(
            observations[None, t], rewards[None, t - 1], None, carry, epsilon=epsilon
        )
        observations[t + 1], rewards[t], ends[t], truncated, _ = env.step(action[0])
        actions[t], mask[t] = action[0], True
        if ends[t] or truncated:
            break
    return observations, actions, rewards, ends, mask


def train(episodes):
    random.seed(0)
    torch.manual_seed(0)
    lake = gym.make("FrozenLake-v1", desc=["SFFF", "FHFF", "FFGF", "FFFF"], is_slippery=False)
    env = gym.wrappers.FlattenObservation(gym.wrappers.TimeLimit(lake, TIME_LIMIT))
    # The belief is given the percept, the last action (one-hot) and the last reward.
    belief = BeliefLSTM(input_dim=32 + 4 + 1, dim=32)
    agent = BeliefAgent(Perception(MLPEncoder((16,), 32, 1)), belief, QNetwork(32, 4), actions=4)
    learner = R2D2Learner(
        agent, 0.9, TIME_LIMIT, burn_in=0, n_step=2, target_rate=0.1, learning_rate=3e-3
    )
    buffer = []
    for episode in range(episodes):
        buffer.append(play(env, agent, max(1 - 2 * episode / episodes, 0.1), learner.window))
        parts = zip(*random.choices(buffer, k=16), strict=True)
        learner.update(Batch(*(torch.from_numpy(np.stack(part)) for part in parts)))
    return play(env, agent, 0, learner.window)[2].sum()


if __name__ == "__main__":
    print("The greedy return is", train(episodes=300))
