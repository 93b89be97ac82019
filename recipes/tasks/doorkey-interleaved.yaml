# DoorKey, which gains grey keys and grows, each on a schedule of its own.
extends: doorkey-distractors
task:
  changes:
    - {at: 0.4, distractors: 1}
    - {at: 0.5, size: 10}
    - {at: 0.55, distractors: 2}
    - {at: 0.7, distractors: 3}
    - {at: 0.75, size: 12}
    - {at: 0.85, distractors: 4}

paper:
  task:
    changes:
      - {at: 600_000, distractors: 1}
      - {at: 1_000_000, size: 10}
      - {at: 1_200_000, distractors: 2}
      - {at: 1_800_000, distractors: 3}
      - {at: 2_000_000, size: 12}
      - {at: 2_400_000, distractors: 4}
