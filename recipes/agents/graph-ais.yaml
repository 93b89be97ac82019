# The graph predicts the next observation, and a head predicts the reward, in a step of its own.
extends: graph-op
agent:
  objectives:
    reward: {class_path: RewardObjective}
learner: {init_args: {second_phase: [reward]}}

paper:
  agent: {objectives: {reward: {init_args: {weight: 1.0}}}}
