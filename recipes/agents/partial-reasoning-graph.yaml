# The first paper's agent, whose state must also let the second's graph predict the next state.
extends: partial-reasoning
agent:
  objectives:
    latent:
      class_path: LatentObjective
      init_args: {predictor: {class_path: KNNGraphPredictor}, weight: 0.01}
