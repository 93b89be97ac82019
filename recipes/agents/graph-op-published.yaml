# The graph as published, in which a node may hear from the step that it is to predict.
extends: graph-op
agent:
  objectives:
    observation: {init_args: {predictor: {init_args: {causal: false}}}}
