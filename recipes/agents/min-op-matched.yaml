# A control: an MLP as deep as the graph, with as many parameters.
extends: min-op
agent:
  objectives:
    observation: {init_args: {predictor: {class_path: MatchedMLPPredictor}}}
