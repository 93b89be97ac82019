# Find the key in one of the rooms off a corridor, to pick up a locked-in ball.
task: {id: MiniGrid-KeyCorridorS3R2-v0, scale_rewards: false}
