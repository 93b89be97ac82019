"""A run's checkpoint: one file of state, and the replay's rows in files that never change."""

from pathlib import Path
from typing import Any

from structrl.errors import UserError
from structrl.replay import PrioritizedReplay
from structrl.runs.storage import read_state, write_state, writing

# Bounds the copies that are held while a file is written or read.
_SEGMENT_BYTES = 2**24


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder / "state.safetensors.zst"
        self._segments: list[tuple[int, int]] = []

    def save(self, state: dict[str, Any], replay: PrioritizedReplay) -> None:
        """Write the rows that are new. The last checkpoint stands until `state` is replaced."""
        held = replay.held
        kept = [(start, stop) for start, stop in self._segments if stop > held.start]
        length = max(_SEGMENT_BYTES // replay.step_bytes, 1)
        starts = range(kept[-1][1] if kept else held.start, held.stop, length)
        new = [(start, min(start + length, held.stop)) for start in starts]
        with writing(self.folder):
            self.folder.mkdir(exist_ok=True)
        try:
            for segment in new:
                write_state(self._path(segment), replay.read(*segment))
            write_state(self.state, {"segments": kept + new, "state": state})
        except UserError:
            self._tidy()
            raise
        self._segments = kept + new
        self._tidy()

    def load(self) -> dict[str, Any]:
        stored = read_state(self.state)
        self._segments = [(int(start), int(stop)) for start, stop in stored["segments"]]
        return dict(stored["state"])

    def fill(self, replay: PrioritizedReplay) -> None:
        """Give `replay` the rows of the checkpoint that was loaded."""
        for segment in self._segments:
            replay.write(*segment, read_state(self._path(segment)))

    def _path(self, segment: tuple[int, int]) -> Path:
        return self.folder / "replay-{}-{}.safetensors.zst".format(*segment)

    def _tidy(self) -> None:
        with writing(self.folder):
            for path in set(self.folder.glob("replay-*")) - set(map(self._path, self._segments)):
                path.unlink()
