# Eat smaller fish and avoid larger ones. Needs the extra procgen.
extends: coinrun
task: {id: structrl/BigFish-v0}
