# The second paper's Figure 4, at full size.
agents: [min-op, min-ais, graph-op, graph-ais]
tasks: [doorkey, obstructed-maze, key-corridor, unlock-pickup]
seeds: [0, 1, 2, 3, 4]
layers: [paper]
grid: {training.device: [cuda]}
