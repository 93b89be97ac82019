# There is no image for slots to redraw, so nothing need wait for them to bind.
agent:
  encoder: {class_path: MLPEncoder, init_args: {dim: 32, layers: 1, standardize: true}}
  objectives: {reconstruction: null}
learner: {init_args: {ramp_updates: 0}}
training: {discount: 0.99, epsilon_start: 1.0, epsilon_end: 0.05}
