"""The public names and their packages, known without importing torch."""

BLOCKS = {
    "encoders": (
        "BeliefGRU",
        "BeliefLSTM",
        "CellEncoder",
        "ConvEncoder",
        "MLPEncoder",
        "Memoryless",
        "PatchDecoder",
        "PatchEncoder",
        "ResidualEncoder",
        "SlotAttention",
        "SoftKMeans",
        "SpatialBroadcastDecoder",
    ),
    "filters": ("MeanPool", "PISoftAttention", "PassThrough", "TopKSemiHard"),
    "simulators": (
        "ActionValues",
        "GRUSimulator",
        "KNNGraphPredictor",
        "MLPPredictor",
        "MatchedMLPPredictor",
        "MuZeroSimulator",
        "RandomGraphPredictor",
    ),
    "search": ("Greedy", "GumbelMCTS", "MCTS"),
    "replay": ("PrioritizedReplay", "SequenceReplay"),
    "agents": (
        "BeliefAgent",
        "DuelingQNetwork",
        "HashBonus",
        "LatentObjective",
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
KINDS = ("encoder", "slots", "decoder", "filter", "belief", "predictor", "simulator", "search")
PACKAGE_OF = {
    name: package
    for package, names in (BLOCKS | {"runs": ("evaluate", "load", "resume", "train")}).items()
    for name in names
}
