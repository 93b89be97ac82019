from collections.abc import Callable

import torch
from torch import Tensor, nn

from structrl.layers import scale_images
from structrl.protocols import Encoder, Filter, Percept, SlotBinder


def images_or_numbers(observation: Tensor) -> Tensor:
    """Make `[B,C,H,W]` in [0, 1] of uint8 `[B,H,W,C]`, and floats of anything else."""
    is_image = observation.dtype == torch.uint8 and observation.ndim == 4
    return scale_images(observation) if is_image else observation.float()


class Perception(nn.Module):
    """An encoder, then optional slots, then an optional filter.

    Args:
        encoder: From an observation to tokens.
        slots: Groups the tokens.
        filter: Keeps what matters of the slots.
        convert: Makes the encoder's floats of observations, and leaves floats as they are. For
            bytes that are symbols, as MiniGrid's, pass `torch.Tensor.float`.

    Examples:
        >>> perception = Perception(PatchEncoder(dim=16), SlotAttention(16), MeanPool())
        >>> perception(torch.zeros(2, 64, 64, 3, dtype=torch.uint8)).state.shape
        torch.Size([2, 1, 16])
    """

    def __init__(
        self,
        encoder: Encoder,
        slots: SlotBinder | None = None,
        filter: Filter | None = None,
        convert: Callable[[Tensor], Tensor] = images_or_numbers,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.slots = slots
        self.filter = filter
        self.convert = convert

    def prepare(self, observations: Tensor) -> Tensor:
        """Make the encoder's inputs of windows `[B,T,…]` of observations."""
        return torch.unflatten(self.convert(observations.flatten(0, 1)), 0, observations.shape[:2])

    def forward(self, observation: Tensor) -> Percept:
        """Perceive a batch of observations, converted or not."""
        tokens = self.encoder(self.convert(observation))
        slots = tokens if self.slots is None else self.slots(tokens).slots
        state = slots if self.filter is None else self.filter(slots).state
        return Percept(slots, state)
