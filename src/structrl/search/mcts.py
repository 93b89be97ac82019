from functools import lru_cache
from typing import Literal

import torch
from torch import Generator, Tensor

from structrl.errors import UserError, require_at_least, require_fraction, require_positive
from structrl.search.base import TreeSearch
from structrl.search.kernels.tree import Rule


class MCTS(TreeSearch):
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
        cuda_graph: On a GPU, record one simulation and replay it, unless the simulator reads a
            result back. Turn it off for one whose Python code must run at each call.

    Examples:
        >>> simulator = MuZeroSimulator(shape=(5, 16), actions=3).eval()
        >>> plan = MCTS(20)(simulator, simulator.represent(torch.randn(2, 5, 16)))
        >>> plan.visits.sum(dim=1).tolist()
        [20, 20]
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
        cuda_graph: bool = True,
    ) -> None:
        super().__init__(simulations, max_depth, cuda_graph)
        require_at_least(0, c1=c1)
        require_fraction(noise_fraction=noise_fraction)
        require_positive(
            noise_alpha=noise_alpha, temperature=temperature, c2=c2, min_q_range=min_q_range
        )
        if normalize not in ("siblings", "tree"):
            raise UserError(f"normalize must be 'siblings' or 'tree', not {normalize!r}")
        self.noise_fraction = noise_fraction
        self.noise_alpha = noise_alpha
        self.temperature = temperature
        self.c1, self.c2 = c1, c2
        self.normalize = normalize
        self.min_q_range = min_q_range

    def _rule(self, explore: bool) -> Rule:
        return Rule(
            int(self.max_depth),
            c1=float(self.c1),
            c2=float(self.c2),
            min_q_range=float(self.min_q_range),
            whole_tree=bool(self.normalize == "tree"),
            noise_fraction=float(self.noise_fraction * explore),
            temperature=float(self.temperature * explore),
        )

    def _noise(
        self, shape: tuple[int, int], device: torch.device, generator: Generator | None
    ) -> Tensor:
        # What `torch.distributions.Gamma` calls, which itself takes no generator.
        return torch._standard_gamma(_filled(shape, self.noise_alpha, device), generator)


@lru_cache(maxsize=16)
def _filled(shape: tuple[int, int], value: float, device: torch.device) -> Tensor:
    return torch.tensor(value, dtype=torch.float, device=device).expand(shape)
