import torch
from torch import Tensor, nn

from structrl.protocols import Encoder, Filter, Percept, SlotBinder


def prepare(observation: Tensor) -> Tensor:
    """Make floats of observations, and `[B,C,H,W]` in [0, 1] of uint8 frames `[B,H,W,C]`."""
    if observation.dtype == torch.uint8 and observation.ndim == 4:
        # Converting before scaling is several times as fast as dividing the bytes.
        return observation.permute(0, 3, 1, 2).float().mul_(1 / 255)
    return observation.float()


class Perception(nn.Module):
    """An encoder, then optional slots, then an optional filter."""

    def __init__(
        self, encoder: Encoder, slots: SlotBinder | None = None, filter: Filter | None = None
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.slots = slots
        self.filter = filter

    def forward(self, observation: Tensor) -> Percept:
        """Perceive a batch of observations, as the environment gave them."""
        observation = prepare(observation)
        tokens = self.encoder(observation)
        slots = tokens if self.slots is None else self.slots(tokens).slots
        state = slots if self.filter is None else self.filter(slots).state
        return Percept(observation, slots, state)
