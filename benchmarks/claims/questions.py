"""What each table of docs/results.md asks of the records."""

FILTER, TOP_K, NO_FILTER = (f"partial-reasoning{end}" for end in ("", "-topk", "-nofilter"))
TEST, SOONER, ERROR = "test return", "mean return while training", "prediction error"
PASS, COLLECT = "dynobs-pass", "dynobs-collect"
CHANGING = "doorkey-distractors", "doorkey-growing"
GOAL, DEADLY, YELLOW = "% on the goal", "% on a deadly obstacle", "% on yellow"
CHANGED, RECOVERY = "mean return once changed", "thousand steps to recover"
HEARS = "share that hears its future, published graph"
GENERALISING = [
    (TEST, FILTER, "muzero"),
    (TEST, FILTER, NO_FILTER),
    (TEST, FILTER, TOP_K),
    (TEST, FILTER, "model-free"),
    (TEST, "muzero", "model-free"),
]
# A table of scores: its task, and its measures.
SCORES = {
    "pass": (PASS, ["return on training levels", TEST, "slot ARI"]),
    "collect": (COLLECT, ["return on training levels", TEST, "slot ARI"]),
    "pass-attention": (PASS, ["% on the agent", GOAL, DEADLY, YELLOW]),
    "collect-attention": (COLLECT, ["% on the agent", GOAL, DEADLY, YELLOW]),
    "collected-attention": (COLLECT, [f"{GOAL} afterwards", f"{DEADLY} afterwards"]),
    "bigfish": ("bigfish", ["return on training levels", TEST, "random play's return"]),
    "doorkey": ("doorkey", [SOONER, "thousand steps to 0.9", TEST]),
    "doorkey-errors": (
        "doorkey",
        [
            ERROR,
            "error, causal graph",
            "error, published graph",
            HEARS,
        ],
    ),
    "unlock-pickup": ("unlock-pickup", [SOONER, TEST, ERROR, "straightness"]),
    "distractors": (CHANGING[0], [CHANGED, RECOVERY, TEST]),
    "growing": (CHANGING[1], [CHANGED, RECOVERY, f"{RECOVERY} again", TEST]),
}
# A table of verdicts: its task, and for each claim a measure, and who should be above whom in it.
CLAIMS = {
    "pass-claims": (PASS, GENERALISING),
    "collect-claims": (COLLECT, GENERALISING),
    "doorkey-claims": (
        "doorkey",
        [
            (SOONER, "graph-op", "min-op"),
            (SOONER, "graph-op-published", "min-op"),
            (SOONER, "graph-op", "graph-op-random"),
            (SOONER, "graph-op", "min-op-matched"),
            (SOONER, "min-op", "r2d2"),
        ],
    ),
    "doorkey-error-claims": (
        "doorkey",
        [
            (ERROR, "min-op", "graph-op"),
            (ERROR, "min-op", "graph-op-published"),
            (ERROR, "min-op-matched", "graph-op"),
            (ERROR, "graph-op-random", "graph-op"),
        ],
    ),
    "unlock-pickup-claims": (
        "unlock-pickup",
        [
            (SOONER, "min-ais", "min-op"),
            (SOONER, "graph-ais", "graph-op"),
            (SOONER, "graph-ais", "min-ais"),
            (SOONER, "graph-op", "min-op"),
        ],
    ),
    "latent-claims": (
        "unlock-pickup",
        [("straightness", "graph-op", "min-op"), ("straightness", "graph-op", "graph-ais")],
    ),
    "distractors-claims": (
        CHANGING[0],
        [(CHANGED, "graph-op", "min-op"), (RECOVERY, "min-op", "graph-op")],
    ),
    "growing-claims": (
        CHANGING[1],
        [
            (CHANGED, "graph-op", "min-op"),
            (RECOVERY, "min-op", "graph-op"),
            (f"{RECOVERY} again", "min-op", "graph-op"),
        ],
    ),
}
# For each claim about a filter, the task and measure that should be the greater, and the lesser.
ATTENTION = {
    "Pass: deadly > yellow": ((PASS, DEADLY), (PASS, YELLOW)),
    "Yellow: in Collect > in Pass": ((COLLECT, YELLOW), (PASS, YELLOW)),
    "Before the pickup: yellow > the goal": ((COLLECT, YELLOW), (COLLECT, GOAL)),
    "The goal: after the pickup > before": ((COLLECT, f"{GOAL} afterwards"), (COLLECT, GOAL)),
}
