# Fetch a key, unlock a door and walk to the goal.
task: {id: MiniGrid-DoorKey-8x8-v0, scale_rewards: false}
