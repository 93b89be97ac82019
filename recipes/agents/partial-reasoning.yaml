# Slots, and a filter that keeps what matters of them, in front of MuZero.
extends: muzero
agent:
  encoder: {class_path: PatchEncoder, init_args: {dim: 32}}
  slots:
    class_path: SlotAttention
    init_args: {slots: 16, iterations: 1, hidden: 64, sharpness: 3, anonymous: true}
  filter: {class_path: PISoftAttention, init_args: {queries: 24}}
  simulator: {init_args: {dropout: 0.25, ending_weight: 10}}
  objectives:
    reconstruction:
      class_path: ReconstructionObjective
      init_args: {decoder: {class_path: PatchDecoder}, weight: 30, fraction: 0.25}
learner: {init_args: {ramp_updates: 5000}}
# Random moves take the agent to places that its few training levels would never lead to.
# With a steeper discount it would hurry past obstacles that it has misjudged.
training: {steps: 500_000, discount: 0.98, epsilon_start: 0.3, epsilon_end: 0.3}

vectors: slots-without-pixels
grids: slots-without-pixels

paper:
  agent:
    encoder: {class_path: ConvEncoder, init_args: {dim: 64}}
    slots:
      init_args:
        {slots: 8, iterations: 3, hidden: 128, sampled: true, sharpness: 1.0, anonymous: false}
    filter: {init_args: {queries: 64}}
    simulator: {init_args: {dropout: 0.0}}
    objectives:
      reconstruction:
        init_args: {decoder: {class_path: SpatialBroadcastDecoder}, weight: 0.5, fraction: 1.0}
  learner: {init_args: {weight: 0.5, ramp_updates: 0}}
  # The warm-up is 10,000 updates.
  training:
    {steps: 1_000_000, discount: 0.99, warmup_steps: 40_000, epsilon_start: 0.0, epsilon_end: 0.0}
