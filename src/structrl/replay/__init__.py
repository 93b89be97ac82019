"""Experience storage."""

from structrl.replay.prioritized import PrioritizedReplay, Sample, Step

__all__ = ["PrioritizedReplay", "Sample", "Step"]
