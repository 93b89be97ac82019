from torch import Tensor, nn

from structrl.protocols import Filtered


class Spotlight(nn.Module):
    """Each query scores the slots linearly, and averages them by those scores."""

    def __init__(self, dim: int, queries: int = 24) -> None:
        super().__init__()
        self.score = nn.Linear(dim, queries)

    def forward(self, slots: Tensor) -> Filtered:
        weights = self.score(slots).mT.softmax(dim=-1)
        return Filtered(weights @ slots, weights)
