# What a planning agent changes for observations that are no images.
agent:
  encoder: {class_path: MLPEncoder, init_args: {dim: 64, layers: 1, standardize: true}}
  simulator: {init_args: {width: 64}}
  search: {init_args: {min_q_range: 0.002}}
learner: {init_args: {n_step: 5, bootstrap: target, weight_decay: 0.01}}
# A shorter replay forgets where failure lies, and a longer one keeps stale returns for rare actions.
replay: {init_args: {capacity: 100_000}}
# Without random moves, an action that the simulator underrates is never tried again.
training:
  {steps: 200_000, discount: 0.99, envs: 32, batch_size: 128, steps_per_update: 16,
   epsilon_start: 0.1, epsilon_end: 0.1}
