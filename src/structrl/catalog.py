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
FUNCTIONS = {"runs": ("evaluate", "load", "resume", "sweep", "train"), "analysis": ("report",)}
PACKAGE_OF = {
    name: package for package, names in (BLOCKS | FUNCTIONS).items() for name in names
} | {"CompiledSimulator": "search"}
