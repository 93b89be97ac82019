# R2D2, whose belief must also let an MLP predict the next observation.
extends: r2d2
agent:
  objectives:
    observation:
      class_path: ObservationObjective
      init_args: {predictor: {class_path: MLPPredictor}, weight: 0.01}

paper:
  agent: {objectives: {observation: {init_args: {weight: 0.01}}}}
