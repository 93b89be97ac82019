format: 1
names:
  agent: partial-reasoning
  task: dynobs-pass
agent:
  encoder:
    class_path: PatchEncoder
    init_args:
      dim: 4
      patch: 8
  slots:
    class_path: SlotAttention
    init_args:
      slots: 2
      iterations: 1
      hidden: 4
      sampled: false
      sharpness: 3
      anonymous: true
  filter:
    class_path: PISoftAttention
    init_args:
      queries: 2
  simulator:
    class_path: MuZeroSimulator
    init_args:
      width: 4
      layout: flat
      bins: 41
      dropout: 0.25
      endings: true
  search:
    class_path: MCTS
    init_args:
      simulations: 10
      noise_fraction: 0.5
      noise_alpha: 2.0
      temperature: 0.25
      c1: 3.0
      c2: 19652.0
      normalize: siblings
      min_q_range: 0.05
      max_depth: 2
      cuda_graph: true
  belief: null
  values: null
  objectives:
    reconstruction:
      class_path: ReconstructionObjective
      init_args:
        decoder:
          class_path: PatchDecoder
          init_args:
            patch: 8
            width: 2
        weight: 30
        fraction: 0.25
task:
  id: structrl/DynObs-Pass-v0
  kwargs: {}
  levels: 16
  changes: []
  scale_rewards: false
training:
  steps: 30
  seed: 0
  device: cpu
  threads: 1
  discount: 0.95
  envs: 2
  batch_size: 2
  steps_per_update: 8.0
  learning_starts: 0
  warmup_steps: 0
  decay_steps: 30
  decay_to: 0.05
  epsilon_start: 0.0
  epsilon_end: 0.0
  epsilon_steps: 1
  bonus_steps: 21
  log_every: 10000
  checkpoint_every: 100000
  eval_every: null
  eval_episodes: 2
  tensorboard: false
learner:
  class_path: MuZeroLearner
  init_args:
    unroll: 2
    n_step: 2
    bootstrap: search
    target_every: 100
    weight: 1.0
    ramp_updates: 3000
    learning_rate: 0.002
    beta2: 0.95
    weight_decay: 0.1
    decoupled_decay: true
    max_gradient_norm: 10.0
    clip_rewards: false
replay:
  class_path: PrioritizedReplay
  init_args:
    capacity: 40
    alpha: 0.6
    beta: 0.4
bonus: null
