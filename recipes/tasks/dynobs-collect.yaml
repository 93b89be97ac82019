# Cross a floor of drifting obstacles to a goal that pays only once yellow has been picked up.
task: {id: structrl/DynObs-Collect-v0, levels: 16, scale_rewards: false}
training: {steps: 900_000}

paper:
  training: {steps: 1_000_000}
