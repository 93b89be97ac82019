"""sb3-contrib's RecurrentPPO on DoorKey, with the settings of RL Baselines3 Zoo for MiniGrid.

recurrent_ppo.py SEED   says so, once its last 20 episodes average 0.9
"""

import sys

import numpy as np
from minigrid.wrappers import FlatObsWrapper
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

seed = int(sys.argv[1])
envs = make_vec_env("MiniGrid-DoorKey-8x8-v0", 8, seed, wrapper_class=FlatObsWrapper)
model = RecurrentPPO(
    "MlpLstmPolicy", VecNormalize(envs), 2.5e-4, n_steps=128, batch_size=64, n_epochs=10, seed=seed
)


def is_unsolved(*_):
    returns = [episode["r"] for episode in model.ep_info_buffer][-20:]
    if len(returns) == 20 and np.mean(returns) >= 0.9:
        print("solved", flush=True)
        return False
    return True


model.learn(10**8, is_unsolved)
