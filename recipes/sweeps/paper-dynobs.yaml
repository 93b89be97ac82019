# The first paper's Figure 3, a to d, at full size.
agents:
  [partial-reasoning, partial-reasoning-topk, partial-reasoning-nofilter, muzero, model-free]
tasks: [dynobs-pass, dynobs-collect]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
layers: [paper]
grid: {training.device: [cuda], training.eval_every: [20_000]}
