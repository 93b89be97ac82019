# The next observation is predicted by a graph over the batch's most similar steps.
extends: min-op
agent:
  objectives:
    observation: {init_args: {predictor: {class_path: KNNGraphPredictor}}}

paper:
  agent: {objectives: {observation: {init_args: {predictor: {init_args: {causal: false}}}}}}
