# Unlock a door, drop the key and pick up the box in the next room.
task: {id: MiniGrid-UnlockPickup-v0, scale_rewards: false}
