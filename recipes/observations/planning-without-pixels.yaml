# What a planning agent changes for observations that are no images.
agent:
  encoder: {class_path: MLPEncoder, init_args: {dim: 64, layers: 1, standardize: true}}
  simulator: {init_args: {width: 64}}
  search: {init_args: {min_q_range: 0.01}}
learner: {init_args: {n_step: 5, bootstrap: target, weight_decay: 0.01}}
# Without random moves, an action that the simulator underrates is never tried again.
training:
  {steps: 200_000, discount: 0.99, envs: 32, batch_size: 128, steps_per_update: 16,
   epsilon_start: 0.15, epsilon_end: 0.15}
