# The agent of paper-procgen's figures that has no search.
agents: [model-free]
tasks: [coinrun, bigfish, heist]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
layers: [paper]
grid: {training.device: [cuda], training.eval_every: [20_000]}
