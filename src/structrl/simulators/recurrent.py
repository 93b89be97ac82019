from torch import Tensor, nn

from structrl.simulators.muzero import MuZeroSimulator


class GRUSimulator(MuZeroSimulator):
    """`MuZeroSimulator` with a GRU for its dynamics, whose gates keep what an action leaves alone.

    Its state is always flat. The arguments are those of `MuZeroSimulator`.

    Examples:
        >>> simulator = GRUSimulator(shape=(5, 16), actions=3).eval()
        >>> state = simulator.represent(torch.randn(2, 5, 16))
        >>> simulator.step(state, action=torch.tensor([0, 2])).reward.shape
        torch.Size([2])
    """

    def __init__(
        self,
        shape: tuple[int, int],
        actions: int,
        discount: float = 0.99,
        width: int = 128,
        bins: int = 41,
        dropout: float = 0.0,
        endings: bool = True,
        ending_weight: float = 1.0,
    ) -> None:
        super().__init__(
            shape, actions, discount, width, "flat", bins, dropout, endings, ending_weight
        )
        self.dynamics = GRUDynamics(width, actions)


class GRUDynamics(nn.Module):
    def __init__(self, width: int, actions: int) -> None:
        super().__init__()
        self.action = nn.Embedding(actions, width)
        self.gru = nn.GRUCell(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        next_state: Tensor = self.norm(self.gru(self.action(action), state))
        return next_state.to(state.dtype)
