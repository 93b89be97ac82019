"""The tasks, as Gymnasium environments. Importing this package registers them."""

import gymnasium as gym

from structrl.envs.dynobs import DynObsEnv, DynObsVectorEnv
from structrl.envs.task import Task

__all__ = ["DynObsEnv", "DynObsVectorEnv", "Task"]

for _variant in ("Pass", "Collect"):
    gym.register(
        f"structrl/DynObs-{_variant}-v0",
        entry_point="structrl.envs:DynObsEnv",
        vector_entry_point="structrl.envs:DynObsVectorEnv",
        kwargs={"collect": _variant == "Collect"},
    )
for _game in ("CoinRun", "BigFish", "Heist"):
    gym.register(
        f"structrl/{_game}-v0",
        vector_entry_point="structrl.envs.procgen:ProcgenVectorEnv",
        kwargs={"game": f"{_game.capitalize()}Easy-v0"},
    )
gym.register("structrl/DoorKey-v0", entry_point="structrl.envs.minigrid:DistractedDoorKey")
