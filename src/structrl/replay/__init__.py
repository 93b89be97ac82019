"""Experience storage."""

from structrl.replay.prioritized import PrioritizedReplay, Sample, Step
from structrl.replay.sequence import SequenceReplay

__all__ = ["PrioritizedReplay", "Sample", "SequenceReplay", "Step"]
