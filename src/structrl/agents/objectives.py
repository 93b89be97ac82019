from math import ceil

from torch import Tensor, nn
from torch.nn.functional import mse_loss

from structrl.errors import require_at_least, require_fraction, require_positive
from structrl.protocols import Batch, Decoder, Percept


def frames_read(objective: nn.Module) -> int:
    """How many of each window's observations an objective reads."""
    return getattr(objective, "frames", 1)


class ReconstructionObjective(nn.Module):
    """The squared error of the image that the slots decode to (Alver & Precup, Equation 2).

    Args:
        decoder: Draws the slots, by its method `image` if it has that shortcut.
        weight: The paper's α.
        fraction: The share of each batch to decode, since a decoder costs more than the rest.
    """

    def __init__(self, decoder: Decoder, weight: float = 1.0, fraction: float = 1.0) -> None:
        super().__init__()
        require_at_least(0, weight=weight)
        require_positive(fraction=fraction)
        require_fraction(fraction=fraction)
        self.decoder = decoder
        self.weight = weight
        self.fraction = fraction

    def forward(self, percept: Percept, batch: Batch) -> Tensor:
        rows = slice(ceil(self.fraction * len(percept.slots)))
        draw = getattr(self.decoder, "image", lambda slots: self.decoder(slots).image)
        image = draw(percept.slots[rows])
        return self.weight * mse_loss(image, percept.observation[rows])
