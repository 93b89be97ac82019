# The comparison of claims-dynobs-pass, where yellow must be picked up.
# Does the filter now attend to yellow more than in Pass, and to the goal more once yellow is gone?
# Measures: the final success on test and on training levels, and where the filter attends.
agents:
  [partial-reasoning, partial-reasoning-topk, partial-reasoning-nofilter, muzero, model-free]
tasks: [dynobs-collect]
seeds: [1001, 1002, 1003, 1004, 1005]
steps: 900_000
grid: {training.eval_episodes: [500]}
