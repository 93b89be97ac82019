# Every slot reaches the simulator.
extends: partial-reasoning
agent:
  filter: {class_path: PassThrough}
