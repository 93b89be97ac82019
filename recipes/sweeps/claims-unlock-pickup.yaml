# Does UnlockPickup need reward prediction, and does the graph help there?
# Measures: the mean training return over the whole run, the final test return, and how straight
# the latent's path is.
agents: [min-op, graph-op, min-ais, graph-ais]
tasks: [unlock-pickup]
seeds: [1001, 1002, 1003]
steps: 400_000
grid: {training.eval_episodes: [500]}
