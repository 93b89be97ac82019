import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from structrl.errors import require_at_least, require_fraction
from structrl.protocols import Fit, Prediction, Targets, Transition
from structrl.simulators.categorical import Categorical
from structrl.simulators.layouts import LayoutName, make_layout


class MuZeroSimulator(nn.Module):
    """A value-equivalent model: it predicts policy, value and reward, never an observation.

    From Schrittwieser et al., Mastering Atari, Go, Chess and Shogi by Planning with a Learned
    Model. It holds batch norms, so search with it in eval mode.

    Args:
        shape: The size and the width of the set that `represent` is given.
        actions: The number of actions.
        discount: What each imagined step is discounted by.
        width: The state's width, or its channels.
        layout: Flatten the set for MLPs, or lay it out as a grid for convolutions.
        bins: The bins of value and reward. 41 reach ±420, and 601 reach ±58,000.
        dropout: The share of the set's features to drop in training, against learning by heart.
        endings: Predict the chance that a step ends the task, and discount by it. Otherwise an
            ended task is a state that is worth 0, as in MuZero. In a random world that misleads
            the search: the actions that follow a risky step reveal whether it was survived.
        ending_weight: The weight of that prediction's loss. Endings are rare, so at 1 the policy's
            loss drowns it.

    Examples:
        >>> simulator = MuZeroSimulator(shape=(5, 16), actions=3).eval()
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
        layout: LayoutName = "flat",
        bins: int = 41,
        dropout: float = 0.0,
        endings: bool = True,
        ending_weight: float = 1.0,
    ) -> None:
        super().__init__()
        require_at_least(1, actions=actions)
        require_at_least(0, ending_weight=ending_weight)
        require_fraction(discount=discount)
        networks = make_layout(layout, shape, width)
        self.discount, self.ending_weight = discount, ending_weight
        self.scalar = Categorical(bins)
        self.representation = networks.representation(dropout)
        self.dynamics = networks.dynamics(actions)
        self.outcome = networks.readout()
        self.reward = self.scalar.head(networks.features)
        self.ending = nn.Linear(networks.features, 1) if endings else None
        self.prediction = networks.readout()
        self.policy = nn.Linear(networks.features, actions)
        self.value = self.scalar.head(networks.features)

    def represent(self, percept: Tensor) -> Tensor:
        """Map a set `[B,Q,D]` to the root state."""
        state: Tensor = self.representation(percept)
        return state

    def predict(self, state: Tensor) -> Prediction:
        features = self.prediction(state)
        return Prediction(self.policy(features), self.scalar.mean(self.value(features)))

    def step(self, state: Tensor, action: Tensor) -> Transition:
        state = self.dynamics(state, action)
        outcome = self.outcome(state)
        reward = self.scalar.mean(self.reward(outcome))
        if self.ending is None:
            return Transition(state, reward, torch.full_like(reward, self.discount))
        return Transition(state, reward, self.discount * (-self.ending(outcome)[:, 0]).sigmoid())

    def fit(self, state: Tensor, targets: Targets) -> Fit:
        """Unroll along the actions taken (Alver & Precup, Equation 1), averaging over the steps."""
        states = [state]
        for action in targets.action[:, :-1].unbind(dim=1):
            state = self.dynamics(state, action)
            # Halving the gradient at each step bounds the total that reaches the representation.
            states.append(state := state.lerp(state.detach(), 0.5))
        unrolled = torch.stack(states, dim=1)
        features = _each_step(self.prediction, unrolled)
        value = self.value(features)
        outcome = _each_step(self.outcome, unrolled[:, 1:])
        known = targets.known if self.ending is None else targets.real
        losses = {
            "policy": -(targets.policy * self.policy(features).log_softmax(dim=-1)).sum(dim=-1),
            "value": self.scalar.loss(value, targets.value) * known,
            "reward": self.scalar.loss(self.reward(outcome), targets.reward[:, :-1])
            * known[:, :-1],
        }
        if self.ending is not None:
            ending, ended = self.ending(outcome)[..., 0], targets.terminated[:, :-1]
            surprise = softplus(ending.where(~ended, -ending))
            losses["ending"] = self.ending_weight * surprise * known[:, :-1]
        error = self.scalar.mean(value[:, 0].detach()) - targets.value[:, 0]
        return Fit({name: loss.sum(dim=1) / len(states) for name, loss in losses.items()}, error)


def _each_step(network: nn.Module, states: Tensor) -> Tensor:
    return torch.unflatten(network(states.flatten(0, 1)), 0, states.shape[:2])
