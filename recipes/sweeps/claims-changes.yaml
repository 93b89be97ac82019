# Does the graph recover better when the task changes?
# Measures: the mean training return from the first change on, and the steps to recover from each.
agents: [min-op, graph-op]
tasks: [doorkey-distractors, doorkey-growing]
seeds: [1001, 1002, 1003]
steps: 1_000_000
grid: {training.eval_episodes: [500]}
