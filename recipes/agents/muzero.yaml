# MuZero: a residual encoder, a learned simulator and tree search.
agent:
  encoder: {class_path: ResidualEncoder, init_args: {dim: 16, patch: 8}}
  simulator: {class_path: MuZeroSimulator}
  search:
    class_path: MCTS
    init_args:
      {simulations: 10, max_depth: 2, c1: 3.0, min_q_range: 0.05,
       noise_fraction: 0.5, noise_alpha: 2.0, temperature: 0.25}
learner:
  class_path: MuZeroLearner
  init_args:
    {unroll: 2, n_step: 2, bootstrap: search, learning_rate: 2e-3, beta2: 0.95, weight_decay: 0.1}
replay: {class_path: PrioritizedReplay, init_args: {capacity: 50_000}}
training:
  {steps: 400_000, discount: 0.95, threads: 1, envs: 128, batch_size: 64, steps_per_update: 32}

vectors: planning-without-pixels
grids: planning-without-pixels

paper:
  agent:
    encoder: {init_args: {dim: 64, patch: null}}
    simulator: {init_args: {layout: grid, width: 64, bins: 601, endings: false}}
    search:
      init_args:
        {max_depth: null, c1: 1.25, normalize: tree, min_q_range: 0.01,
         noise_fraction: 0.25, noise_alpha: 0.3}
  learner:
    init_args:
      {unroll: 5, n_step: 5, bootstrap: target, clip_rewards: true,
       learning_rate: 1e-4, beta2: 0.999, weight_decay: 1e-4, decoupled_decay: false}
  replay: {init_args: {capacity: 1_000_000}}
  training:
    {steps: 1_000_000, discount: 0.99, threads: null, envs: 8, batch_size: 256,
     steps_per_update: 4, warmup_steps: 0, decay_to: 1.0}
