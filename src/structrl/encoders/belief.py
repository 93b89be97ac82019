from itertools import pairwise

import torch
from torch import Tensor, nn

from structrl.errors import require_at_least


class BeliefLSTM(nn.Module):
    """Summarise each episode's history so far, with an LSTM.

    A sequence gives the same latents at once as in pieces that hand the carry on.

    Args:
        input_dim: The width of each step's input.
        dim: The latent's width.
    """

    def __init__(self, input_dim: int, dim: int = 128) -> None:
        super().__init__()
        require_at_least(1, input_dim=input_dim, dim=dim)
        self.lstm = nn.LSTM(input_dim, dim, batch_first=True)

    def forward(
        self, inputs: Tensor, first: Tensor, carry: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Map `inputs[batch, time, input_dim]` to `latent[batch, time, dim]` and the next carry.

        The memory is cleared before each step at which `first[batch, time]` is true. It may
        stay on the CPU, which spares a wait for the GPU.
        """
        hidden, cell = carry or (inputs.new_zeros(len(inputs), self.lstm.hidden_size),) * 2
        # The fused LSTM cannot clear a row midway, so it runs from one such step to the next.
        cuts = (first[:, 1:].any(dim=0).nonzero()[:, 0] + 1).tolist() if first.shape[1] > 1 else []
        first = first.to(inputs.device, torch.bool)
        latents = []
        for start, stop in pairwise([0, *cuts, inputs.shape[1]]):
            kept = tuple(x.masked_fill(first[:, start, None], 0)[None] for x in (hidden, cell))
            latent, (hidden, cell) = self.lstm(inputs[:, start:stop], kept)
            hidden, cell = hidden[0], cell[0]
            latents.append(latent)
        return torch.cat(latents, dim=1), (hidden, cell)
