import torch
from torch import Generator, Tensor

from structrl.errors import require_at_least, whole
from structrl.search.base import TreeSearch
from structrl.search.kernels.tree import Rule


class GumbelMCTS(TreeSearch):
    """A search that improves the policy even with few simulations, by sequential halving.

    From Danihelka et al., Policy Improvement by Planning with Gumbel. With no noise, it visits what
    mctx's `gumbel_muzero_policy` visits. The plan's policy is the improved one, not the visits.

    Args:
        simulations: Calls of the simulator for each search.
        considered: The most actions to try at the root.
        gumbel_scale: The noise's, when exploring. At 1, those actions are a sample of the prior.
        c_visit: With Q scaled to [0, 1], a logit gains `(c_visit + most visits) · c_scale · Q`.
        c_scale: See `c_visit`.
        max_depth: The most steps to look ahead.
        cuda_graph: As in `MCTS`.

    Examples:
        >>> simulator = MuZeroSimulator(shape=(5, 16), actions=3).eval()
        >>> plan = GumbelMCTS(8)(simulator, simulator.represent(torch.randn(2, 5, 16)))
        >>> plan.visits.sum(dim=1).tolist()
        [8, 8]
    """

    def __init__(
        self,
        simulations: int,
        *,
        considered: int = 16,
        gumbel_scale: float = 1.0,
        c_visit: float = 50.0,
        c_scale: float = 0.1,
        max_depth: int | None = None,
        cuda_graph: bool = True,
    ) -> None:
        super().__init__(simulations, max_depth, cuda_graph)
        require_at_least(0, gumbel_scale=gumbel_scale, c_visit=c_visit, c_scale=c_scale)
        self.considered = whole("considered", considered, 1)
        self.gumbel_scale = gumbel_scale
        self.c_visit, self.c_scale = c_visit, c_scale

    def _rule(self, explore: bool) -> Rule:
        return Rule(
            int(self.max_depth),
            gumbel=True,
            considered=int(self.considered),
            gumbel_scale=float(self.gumbel_scale * explore),
            c_visit=float(self.c_visit),
            c_scale=float(self.c_scale),
        )

    def _noise(
        self, shape: tuple[int, int], device: torch.device, generator: Generator | None
    ) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float, device=device)
