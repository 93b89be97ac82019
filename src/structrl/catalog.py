"""The public names and their packages, known without importing torch."""

BLOCKS = {
    "encoders": (
        "ConvEncoder",
        "MLPEncoder",
        "PatchDecoder",
        "PatchEncoder",
        "ResidualEncoder",
        "SlotAttention",
        "SpatialBroadcastDecoder",
    ),
    "filters": ("PISoftAttention", "PassThrough", "TopKSemiHard"),
    "simulators": ("ActionValues", "MuZeroSimulator"),
    "search": ("Greedy", "MCTS"),
    "replay": ("PrioritizedReplay",),
    "agents": ("MuZeroLearner", "Perception", "PlanningAgent", "ReconstructionObjective"),
}
PACKAGE_OF = {
    name: package
    for package, names in (BLOCKS | {"runs": ("evaluate", "load", "train")}).items()
    for name in names
}
