# The first paper's slots and filter, in front of the second's belief.
extends: r2d2
agent:
  encoder: {class_path: PatchEncoder, init_args: {dim: 32}}
  slots:
    class_path: SlotAttention
    init_args: {slots: 16, iterations: 1, hidden: 64, sharpness: 3, anonymous: true}
  filter: {class_path: PISoftAttention, init_args: {queries: 24}}
  belief: {init_args: {norm: true}}
  objectives:
    reconstruction:
      class_path: ReconstructionObjective
      init_args: {decoder: {class_path: PatchDecoder}, weight: 1, fraction: 0.25}
learner:
  init_args:
    {length: 2, burn_in: 0, n_step: 2, ramp_updates: 3500,
     learning_rate: 2e-3, beta2: 0.95, weight_decay: 0.1}
replay: {init_args: {capacity: 50_000}}
bonus: null
training: {steps: 300_000, envs: 128, batch_size: 32, steps_per_update: 32}

vectors: slots-without-pixels
grids: slots-without-pixels
