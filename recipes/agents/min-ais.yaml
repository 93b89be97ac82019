# An MLP predicts the next observation, and a head predicts the reward, in a step of its own.
extends: min-op
agent:
  objectives:
    reward: {class_path: RewardObjective}
learner: {init_args: {second_phase: [reward]}}

# Ni et al.'s: the predictions alone train the belief, and the Q-network learns on top of it.
paper:
  agent: {objectives: {observation: {init_args: {weight: 1.0}}}}
  learner: {init_args: {second_phase: [value], detach_values: true}}
