# R2D2: an LSTM's belief, and Q-learning on replayed sequences.
agent:
  encoder: {class_path: MLPEncoder, init_args: {dim: 128, layers: 1, norm: true}}
  belief: {class_path: BeliefLSTM}
  values: {class_path: DuelingQNetwork}
learner:
  class_path: R2D2Learner
  init_args: {length: 10, burn_in: 2, n_step: 3, target_rate: 0.02, action_gap: 0.5}
replay: {class_path: SequenceReplay, init_args: {capacity: 100_000, alpha: 0.6}}
bonus: {class_path: NoveltyBonus, init_args: {reward: 0.05, fade: 0.5}}
training:
  {steps: 400_000, discount: 0.95, threads: 1, envs: 32, batch_size: 32, steps_per_update: 64,
   epsilon_start: 1.0, epsilon_end: 0.05}

pixels:
  agent: {encoder: {class_path: ResidualEncoder, init_args: {dim: 16, patch: 8}}}
  replay: {init_args: {capacity: 50_000}}

vectors:
  agent: {encoder: {init_args: {standardize: true}}}
  bonus: null
  training: {steps: 200_000, discount: 0.99, steps_per_update: 16}

paper:
  agent:
    encoder: {init_args: {layers: 2, activation: elu, norm: false, one_hot: false}}
    values: {class_path: QNetwork, init_args: {layers: 2}}
  learner:
    init_args: {burn_in: 5, n_step: 5, target_rate: 0.005, action_gap: 0.0, bfloat16: true}
  replay: {init_args: {capacity: 400_000, alpha: 0.0}}
  bonus: null
  training:
    {steps: 3_000_000, discount: 0.99, threads: null, envs: 10, batch_size: 256,
     steps_per_update: 10, warmup_steps: 0, decay_to: 1.0, epsilon_steps: 400_000}
