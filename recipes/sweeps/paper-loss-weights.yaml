# The first paper's trial of α and β (Appendix B), at full size. It names no values, so these are ours.
agents: [partial-reasoning]
tasks: [dynobs-pass]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
layers: [paper]
grid:
  training.device: [cuda]
  agent.objectives.reconstruction.weight: [0.1, 0.5, 1.0]
  learner.weight: [0.1, 0.5, 1.0]
