# Cross a floor of drifting obstacles to the goal. Only yellow is harmless.
task: {id: structrl/DynObs-Pass-v0, levels: 16, scale_rewards: false}
