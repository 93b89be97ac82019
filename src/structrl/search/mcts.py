import sys
from typing import Literal

import numpy as np
import torch
from torch import Generator, Tensor, nn

from structrl.errors import UserError, require_at_least, require_fraction, require_positive
from structrl.protocols import Plan, Simulator, State
from structrl.search import kernels
from structrl.search.kernels import Array
from structrl.search.root import draw_seed, mask_illegal
from structrl.search.states import States
from structrl.search.tree import ROOT, Rule, Tree
from structrl.states import tensors


class MCTS(nn.Module):
    """MuZero's pUCT search, for a batch of roots at once.

    With `noise_fraction=0` and the other defaults, it visits what mctx's `muzero_policy` visits.

    Args:
        simulations: Calls of the simulator for each search.
        noise_fraction: The share of Dirichlet noise in the root's prior, when exploring.
        noise_alpha: That noise's concentration.
        temperature: When exploring, an action is drawn by its visits to the power 1/temperature.
        c1: The weight of the prior against Q.
        c2: The number of visits at which that weight starts to grow.
        normalize: Scale Q to [0, 1] by a node and its children (mctx), or by the whole tree.
        min_q_range: A floor on that scale, so that an untrained model's noise is not blown up.
        max_depth: The most steps to look ahead.
    """

    def __init__(
        self,
        simulations: int,
        noise_fraction: float = 0.25,
        *,
        noise_alpha: float = 0.3,
        temperature: float = 1.0,
        c1: float = 1.25,
        c2: float = 19652.0,
        normalize: Literal["siblings", "tree"] = "siblings",
        min_q_range: float = 1e-8,
        max_depth: int | None = None,
    ) -> None:
        super().__init__()
        depth = sys.maxsize if max_depth is None else max_depth
        require_at_least(1, simulations=simulations, max_depth=depth)
        require_at_least(0, c1=c1)
        require_fraction(noise_fraction=noise_fraction)
        require_positive(
            noise_alpha=noise_alpha, temperature=temperature, c2=c2, min_q_range=min_q_range
        )
        if normalize not in ("siblings", "tree"):
            raise UserError(f"normalize must be 'siblings' or 'tree', not {normalize!r}")
        self.simulations = simulations
        self.noise_fraction = noise_fraction
        self.noise_alpha = noise_alpha
        self.temperature = temperature
        self.rule = Rule(float(c1), float(c2), float(min_q_range), normalize == "tree", depth)

    @torch.no_grad()
    def forward(
        self,
        simulator: Simulator,
        state: State,
        generator: Generator | None = None,
        *,
        legal: Tensor | None = None,
        explore: bool = True,
    ) -> Plan:
        """Search from each row of `state`."""
        rows, device = len(tensors(state)[0]), tensors(state)[0].device
        root_logits, root_value = simulator.predict(state)
        root_logits = mask_illegal(root_logits, legal)
        logits = _array("logits", root_logits, rows, root_logits.shape[1])
        rng = np.random.default_rng(draw_seed(generator)) if explore else None
        if rng and self.noise_fraction:
            logits = self._add_noise(logits, rng)

        tree = self._grow(simulator, state, logits, _array("value", root_value, rows))

        visits, action = kernels.summarise(tree)
        if rng:
            # The Gumbel-max trick, which no temperature can overflow.
            with np.errstate(divide="ignore"):
                scores = np.log(visits) / self.temperature + rng.gumbel(size=visits.shape)
            action = scores.argmax(axis=1)
        policy = (visits / self.simulations).astype(np.float32)
        plan = action, policy, tree.value[:, ROOT].copy(), visits
        return Plan(*(torch.from_numpy(part).to(device) for part in plan))

    def _grow(self, simulator: Simulator, root: State, logits: Array, value: Array) -> Tree:
        rows, actions = logits.shape
        device = tensors(root)[0].device
        tree = Tree.empty(rows, self.simulations + 1, actions)
        states = States(root, self.simulations + 1)
        source, action = np.arange(rows), np.zeros(rows, np.int64)
        source_tensor, action_tensor = torch.from_numpy(source), torch.from_numpy(action)

        kernels.begin(tree, self.rule, logits, value, source, action)
        _raise_fault(tree)
        for node in range(1, self.simulations + 1):
            parent = states.read(source_tensor.to(device))
            state, reward, discount = simulator.step(parent, action_tensor.to(device, copy=True))
            states.write(node, state)
            next_logits, next_value = simulator.predict(state)
            kernels.advance(
                tree,
                self.rule,
                node,
                _array("reward", reward, rows),
                _array("discount", discount, rows),
                _array("logits", next_logits, rows, actions),
                _array("value", next_value, rows),
                source,
                action,
            )
        _raise_fault(tree)
        return tree

    def _add_noise(self, logits: Array, rng: np.random.Generator) -> Array:
        """Mix the prior with Dirichlet noise over the legal actions alone."""
        legal = logits > -np.inf
        prior = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
        noise = legal * (rng.gamma(self.noise_alpha, size=logits.shape) + _TINY)
        prior *= (1 - self.noise_fraction) / prior.sum(axis=1, keepdims=True)
        noise *= self.noise_fraction / noise.sum(axis=1, keepdims=True)
        return np.where(legal, np.log(prior + noise + _TINY), -np.inf).astype(np.float32)


_TINY = 1e-300


def _array(name: str, output: Tensor, *shape: int) -> Array:
    """An output of the simulator as the kernels take it. They check no bounds, so this does."""
    if output.shape != shape:
        raise UserError(f"the simulator's {name} must be {list(shape)}, not {list(output.shape)}")
    return np.ascontiguousarray(output.float().numpy(force=True))


def _raise_fault(tree: Tree) -> None:
    if tree.fault.any():
        row = np.flatnonzero(tree.fault)[0]
        raise UserError(f"{kernels.FAULTS[tree.fault[row]]} (row {row})")
