import torch
from torch import Tensor, nn

from structrl.errors import require_at_least
from structrl.protocols import Fit, Prediction, Targets
from structrl.simulators.categorical import Categorical
from structrl.simulators.layouts import LayoutName, make_layout


class ActionValues(nn.Module):
    """MuZero's networks with no dynamics, and a value for each action: the model-free agent's.

    Its logits are those values, so `Greedy` takes the best action. The arguments are those of
    `MuZeroSimulator`.

    Examples:
        >>> model = ActionValues(shape=(5, 16), actions=3)
        >>> model.predict(model.represent(torch.randn(2, 5, 16))).logits.shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        shape: tuple[int, int],
        actions: int,
        width: int = 128,
        layout: LayoutName = "flat",
        bins: int = 41,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        require_at_least(1, actions=actions)
        networks = make_layout(layout, shape, width)
        self.scalar = Categorical(bins)
        self.representation = networks.representation(dropout)
        self.values = nn.Sequential(
            networks.readout(),
            self.scalar.head(networks.features, actions),
            nn.Unflatten(1, (actions, bins)),
        )

    def represent(self, percept: Tensor) -> Tensor:
        """Map a set `[B,Q,D]` to a state."""
        state: Tensor = self.representation(percept)
        return state

    def predict(self, state: Tensor) -> Prediction:
        values = self.scalar.mean(self.values(state))
        return Prediction(logits=values, value=values.amax(dim=1))

    def fit(self, state: Tensor, targets: Targets) -> Fit:
        """Move the value of the action taken toward the first value target."""
        taken = self.values(state)[torch.arange(len(state)), targets.action[:, 0]]
        loss = self.scalar.loss(taken, targets.value[:, 0]) * targets.known[:, 0]
        return Fit({"value": loss}, self.scalar.mean(taken.detach()) - targets.value[:, 0])
