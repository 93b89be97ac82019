# Do slots and a filter generalise better from 16 levels than MuZero, and than no planning?
# Measures: the final success on test and on training levels, and where the filter attends.
agents:
  [partial-reasoning, partial-reasoning-topk, partial-reasoning-nofilter, muzero, model-free]
tasks: [dynobs-pass]
seeds: [1001, 1002, 1003, 1004, 1005]
steps: 500_000
grid: {training.eval_episodes: [500]}
