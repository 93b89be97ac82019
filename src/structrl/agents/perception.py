import torch
from torch import Tensor, nn

from structrl.protocols import Encoder, Filter, Percept, SlotBinder


def prepare(observation: Tensor, pixels: bool = True) -> Tensor:
    """Make floats of observations, and `[B,C,H,W]` in [0, 1] of uint8 `pixels` `[B,H,W,C]`."""
    if pixels and observation.dtype == torch.uint8 and observation.ndim == 4:
        # Converting before scaling is several times as fast as dividing the bytes.
        return observation.permute(0, 3, 1, 2).float().mul_(1 / 255)
    return observation.float()


class Perception(nn.Module):
    """An encoder, then optional slots, then an optional filter.

    Args:
        encoder: From an observation to tokens.
        slots: Groups the tokens.
        filter: Keeps what matters of the slots.
        pixels: Whether bytes `[B,H,W,C]` are an image. MiniGrid's are symbols.
    """

    def __init__(
        self,
        encoder: Encoder,
        slots: SlotBinder | None = None,
        filter: Filter | None = None,
        pixels: bool = True,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.slots = slots
        self.filter = filter
        self.pixels = pixels

    def prepare(self, observations: Tensor) -> Tensor:
        """Make the encoder's inputs of windows `[B,T,…]` of observations."""
        prepared = prepare(observations.flatten(0, 1), self.pixels)
        return torch.unflatten(prepared, 0, observations.shape[:2])

    def forward(self, observation: Tensor) -> Percept:
        """Perceive a batch of observations, as the environment gave them or already prepared."""
        tokens = self.encoder(prepare(observation, self.pixels))
        slots = tokens if self.slots is None else self.slots(tokens).slots
        state = slots if self.filter is None else self.filter(slots).state
        return Percept(slots, state)
