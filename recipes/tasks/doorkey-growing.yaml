# DoorKey, whose grid grows from 8 cells to 10 and then 12.
extends: doorkey-distractors
task: {changes: [{at: 0.4, size: 10}, {at: 0.7, size: 12}]}

paper:
  task: {changes: [{at: 1_000_000, size: 10}, {at: 2_000_000, size: 12}]}
