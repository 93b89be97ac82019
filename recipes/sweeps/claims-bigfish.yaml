# How far does half an hour of one core get on a Procgen game?
# Measure: the final test return, beside that of random play.
agents: [muzero]
tasks: [bigfish]
seeds: [1001]
steps: 2_000_000
grid: {training.eval_episodes: [500], training.log_every: [50_000]}
