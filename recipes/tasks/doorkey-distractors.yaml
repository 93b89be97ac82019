# DoorKey, in which four grey keys appear that open nothing.
task:
  id: structrl/DoorKey-v0
  scale_rewards: false
  changes: [{at: 0.4, distractors: 4}]
training: {steps: 1_000_000}

paper:
  task: {changes: [{at: 800_000, distractors: 4}]}
  training: {steps: 3_000_000}
