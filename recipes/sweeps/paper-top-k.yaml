# The first paper's trial of k (Appendix C), at full size.
agents: [partial-reasoning-topk]
tasks: [dynobs-pass]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
layers: [paper]
grid: {training.device: [cuda], agent.filter.k: [2, 3, 4, 5, 6, 7]}
