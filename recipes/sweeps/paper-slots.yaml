# The first paper's trial of the number of slots (A.1), at full size.
agents: [partial-reasoning]
tasks: [dynobs-pass]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
layers: [paper]
grid: {training.device: [cuda], agent.slots.slots: [4, 6, 8, 10, 16]}
