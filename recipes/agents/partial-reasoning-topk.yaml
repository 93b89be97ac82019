# The filter keeps three slots for each query.
extends: partial-reasoning
agent:
  filter: {class_path: TopKSemiHard, init_args: {k: 3}}
