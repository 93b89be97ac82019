format: 1
names:
  agent: r2d2
  task: CartPole-v1
agent:
  encoder:
    class_path: MLPEncoder
    init_args:
      dim: 4
      layers: 1
      activation: relu
      norm: true
      one_hot: true
      standardize: true
  slots: null
  filter: null
  simulator: null
  search: null
  belief:
    class_path: BeliefLSTM
    init_args:
      dim: 4
      norm: false
  values:
    class_path: DuelingQNetwork
    init_args:
      width: 4
      layers: 1
  objectives: {}
task:
  id: CartPole-v1
  kwargs: {}
  levels: null
  changes: []
  scale_rewards: true
training:
  steps: 30
  seed: 0
  device: cpu
  threads: 1
  discount: 0.99
  envs: 2
  batch_size: 2
  steps_per_update: 8.0
  learning_starts: 0
  warmup_steps: 0
  decay_steps: 30
  decay_to: 0.05
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_steps: 1
  bonus_steps: 21
  log_every: 10000
  checkpoint_every: 100000
  eval_every: null
  eval_episodes: 2
  tensorboard: false
learner:
  class_path: R2D2Learner
  init_args:
    length: 10
    burn_in: 2
    n_step: 3
    target_rate: 0.02
    action_gap: 0.5
    second_phase: []
    detach_values: false
    weight: 1.0
    ramp_updates: 0
    learning_rate: 0.001
    beta2: 0.999
    weight_decay: 0.0
    max_gradient_norm: 10.0
replay:
  class_path: SequenceReplay
  init_args:
    capacity: 40
    alpha: 0.6
    beta: 0.4
bonus:
  class_path: NoveltyBonus
  init_args:
    reward: 0.005
    fade: 0.0
