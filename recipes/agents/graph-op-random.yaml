# A control: each node of the graph hears from random ones.
extends: graph-op
agent:
  objectives:
    observation: {init_args: {predictor: {class_path: RandomGraphPredictor}}}
