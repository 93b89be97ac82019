"""The public names and their packages, known without importing torch."""

BLOCKS = {
    "encoders": (
        "BeliefLSTM",
        "ConvEncoder",
        "MLPEncoder",
        "PatchDecoder",
        "PatchEncoder",
        "ResidualEncoder",
        "SlotAttention",
        "SpatialBroadcastDecoder",
    ),
    "filters": ("PISoftAttention", "PassThrough", "TopKSemiHard"),
    "simulators": ("ActionValues", "KNNGraphPredictor", "MLPPredictor", "MuZeroSimulator"),
    "search": ("Greedy", "GumbelMCTS", "MCTS"),
    "replay": ("PrioritizedReplay", "SequenceReplay"),
    "agents": (
        "BeliefAgent",
        "MuZeroLearner",
        "NoveltyBonus",
        "ObservationObjective",
        "Perception",
        "PlanningAgent",
        "QNetwork",
        "R2D2Learner",
        "ReconstructionObjective",
        "RewardObjective",
    ),
}
PACKAGE_OF = {
    name: package
    for package, names in (BLOCKS | {"runs": ("evaluate", "load", "train")}).items()
    for name in names
}
