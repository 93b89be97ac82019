# The same floor, but the goal pays only once yellow has been picked up.
task: {id: structrl/DynObs-Collect-v0, levels: 16, scale_rewards: false}
