"""REINFORCE on CartPole, with the graph's prediction of the next observation as a further loss."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical
from torch.nn.utils.rnn import pad_sequence

from structrl import KNNGraphPredictor


def play(env, policy):
    observations, actions, over = [env.reset()[0]], [], False
    while not over:
        actions.append(Categorical(logits=policy(torch.from_numpy(observations[-1]))).sample())
        observation, _, terminated, truncated, _ = env.step(actions[-1].item())
        observations.append(observation)
        over = terminated or truncated
    return torch.from_numpy(np.stack(observations)), torch.stack(actions)


def train(updates):
    torch.manual_seed(0)
    env = gym.make("CartPole-v1", max_episode_steps=100)
    env.reset(seed=0)
    encoder, head = nn.Sequential(nn.Linear(4, 32), nn.Tanh()), nn.Linear(32, 2)
    predictor = KNNGraphPredictor(dim=32, actions=2, output_dim=4)
    optimizer = torch.optim.Adam(nn.ModuleList([encoder, head, predictor]).parameters(), 0.02)
    for _ in range(updates):
        with torch.no_grad():
            episodes = [play(env, nn.Sequential(encoder, head)) for _ in range(8)]
        observation, action = (
            pad_sequence(x, batch_first=True) for x in zip(*episodes, strict=True)
        )
        step = torch.arange(action.shape[1]).expand_as(action)
        lengths = torch.tensor([len(actions) for _, actions in episodes])
        mask = step < lengths[:, None]
        # CartPole pays 1 a step, so what is left of an episode is its return.
        returns = (lengths[:, None] - step)[mask].float()

        latent = encoder(observation[:, :-1])
        log_chance = Categorical(logits=head(latent)).log_prob(action)[mask]
        policy_loss = -(log_chance * (returns - returns.mean()) / returns.std()).mean()
        error = predictor(latent, action, step, mask) - observation[:, 1:]
        optimizer.zero_grad()
        (policy_loss + 0.1 * error[mask].square().mean()).backward()
        optimizer.step()
        print(f"return {lengths.float().mean():.0f}")
    return lengths.float().mean().item()


if __name__ == "__main__":
    train(updates=30)
