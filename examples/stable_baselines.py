"""Our encoder and filter as the feature extractor of Stable-Baselines3's PPO."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from structrl import PatchEncoder, PISoftAttention


class Attentive(BaseFeaturesExtractor):
    def __init__(self, space, dim=32, queries=8):
        super().__init__(space, features_dim=queries * dim)
        self.encoder = PatchEncoder(space.shape, dim)
        self.filter = PISoftAttention(dim, queries)

    def forward(self, image):
        return self.filter(self.encoder(image)).state.flatten(1)


def train(steps):
    env = gym.make("structrl.envs:structrl/DynObs-Pass-v0")
    policy = {"features_extractor_class": Attentive}
    return PPO("CnnPolicy", env, n_steps=256, policy_kwargs=policy, seed=0, verbose=1).learn(steps)


if __name__ == "__main__":
    train(steps=2048)
