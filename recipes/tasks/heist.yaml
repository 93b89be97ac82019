# Fetch keys in a maze, to reach a gem behind locks. Needs the extra procgen.
extends: coinrun
task: {id: structrl/Heist-v0}
