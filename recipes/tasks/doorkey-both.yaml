# DoorKey, whose grid grows twice and gains a grey key each time.
extends: doorkey-distractors
task: {changes: [{at: 0.4, size: 10, distractors: 1}, {at: 0.7, size: 12, distractors: 2}]}

paper:
  task:
    changes: [{at: 1_000_000, size: 10, distractors: 1}, {at: 2_000_000, size: 12, distractors: 2}]
