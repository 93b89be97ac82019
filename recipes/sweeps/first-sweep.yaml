# Two agents on CartPole, with three short seeds each: a few minutes on two cores.
agents: [muzero, r2d2]
tasks: [CartPole-v1]
seeds: [0, 1, 2]
steps: 50_000
grid: {training.log_every: [2_500]}
