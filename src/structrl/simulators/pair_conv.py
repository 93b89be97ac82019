from torch import Tensor, nn

from structrl.simulators.geometric import MessagePassing


class PairConv(MessagePassing):  # type: ignore[misc]
    """The mean, over a node's neighbours j, of a two-layer MLP of `concat(x_i, x_j)`.

    No matrix product is taken for each edge: the first layer is a sum of two maps of nodes, and the
    second commutes with the mean.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(aggr="mean")
        self.first = nn.Linear(2 * in_channels, out_channels)
        self.second = nn.Linear(out_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        own, other = self.first.weight.chunk(2, dim=1)
        halves = x @ other.T, self.first.bias.addmm(x, own.T)
        output: Tensor = self.second(self.propagate(edge_index, x=halves))
        return output

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return (x_i + x_j).relu_()
