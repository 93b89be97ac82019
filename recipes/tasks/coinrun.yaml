# Run and jump past hazards to a coin. Needs the extra procgen.
task: {id: structrl/CoinRun-v0, levels: 500, kwargs: {frame_skip: 4}}

# The paper clips rewards instead.
paper:
  task: {scale_rewards: false}
