# The second paper's Figure 5, at full size.
agents: [min-op, graph-op]
tasks: [doorkey-distractors, doorkey-growing, doorkey-both, doorkey-interleaved]
seeds: [0, 1, 2, 3, 4]
layers: [paper]
grid: {training.device: [cuda]}
