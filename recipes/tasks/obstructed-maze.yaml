# Fetch a key, unlock a door and pick up the ball behind it.
task: {id: MiniGrid-ObstructedMaze-1Dl-v0, scale_rewards: false}
