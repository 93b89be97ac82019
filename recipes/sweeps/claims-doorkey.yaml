# Does a graph predictor learn DoorKey sooner than an MLP, than its controls, and than none?
# Measures: the mean training return over the whole run, the final test return, and the
# prediction error on new episodes.
agents: [r2d2, min-op, graph-op, graph-op-published, graph-op-random, min-op-matched]
tasks: [doorkey]
seeds: [1001, 1002, 1003]
steps: 400_000
grid: {training.eval_episodes: [500]}
