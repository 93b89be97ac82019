"""What every search does at its root."""

import torch
from torch import Generator, Tensor

from structrl.errors import UserError


def mask_illegal(logits: Tensor, legal: Tensor | None) -> Tensor:
    """Set the root's logits `[B,A]` to `-inf` where `legal` is false. Every row must keep one."""
    if logits.ndim != 2:
        raise UserError(f"simulator.predict must return logits [B,A], not {list(logits.shape)}")
    if legal is not None:
        if legal.shape != logits.shape:
            raise UserError(f"legal must be {list(logits.shape)}, not {list(legal.shape)}")
        logits = logits.where(legal.to(logits.device, torch.bool), -torch.inf)
    best = logits.amax(dim=1)
    if not best.isfinite().all():
        row = int(best.isfinite().logical_not().nonzero()[0])
        if best[row] == -torch.inf:
            raise UserError(f"the root of row {row} has no legal action")
        raise UserError(f"simulator.predict returned logits that hold NaN or +inf (row {row})")
    return logits


def draw_seed(generator: Generator | None) -> int:
    """Take a seed from `generator`, on whichever device it lives, or from torch's own."""
    device = None if generator is None else generator.device
    return int(torch.randint(2**62, (), generator=generator, device=device))
