# MuZero's encoder with a value for each action, and no planning.
extends: muzero
agent:
  simulator: {class_path: ActionValues}
  search: {class_path: Greedy}
learner: {init_args: {unroll: 0, bootstrap: target}}
training: {epsilon_start: 1.0, epsilon_end: 0.01}
