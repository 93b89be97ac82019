"""Keeping a choice to the legal actions."""

import torch
from torch import Tensor

from structrl.errors import UserError, require_shape


def mask_illegal(logits: Tensor, legal: Tensor | None) -> Tensor:
    """Set logits or values `[B,A]` to `-inf` where `legal` is false."""
    if logits.ndim != 2 or logits.shape[1] == 0:
        raise UserError(f"simulator.predict must return logits [B,A], not {list(logits.shape)}")
    if legal is None:
        return logits
    legal = torch.as_tensor(legal)
    require_shape("legal", legal.shape, logits.shape)
    return logits.where(legal.to(logits.device, torch.bool), -torch.inf)
