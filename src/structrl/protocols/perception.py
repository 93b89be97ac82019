"""From an observation to a set."""

from typing import NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from structrl.protocols.base import Block


class Slots(NamedTuple):
    slots: Tensor
    """`[B,K,D]`"""
    attention: Tensor
    """`[B,K,N]`, summing to one over slots."""


class Filtered(NamedTuple):
    state: Tensor
    """`[B,Q,D]`"""
    weights: Tensor
    """`[B,Q,N]`, summing to one over the inputs."""


class Reconstruction(NamedTuple):
    image: Tensor
    """`[B,C,H,W]`: the parts, mixed by the masks."""
    masks: Tensor
    """`[B,K,H,W]`, summing to one over slots."""
    parts: Tensor
    """`[B,K,C,H,W]`"""


class Percept(NamedTuple):
    """What the perception stack made of an observation. A missing stage passes its input on."""

    slots: Tensor
    """`[B,K,D]`"""
    state: Tensor
    """`[B,Q,D]`: the set that the agent reasons about."""


@runtime_checkable
class Encoder(Block, Protocol):
    def forward(self, observation: Tensor, /) -> Tensor:
        """Map float observations (images are `[B,C,H,W]` in [0, 1]) to tokens `[B,N,D]`."""


@runtime_checkable
class SlotBinder(Block, Protocol):
    def forward(self, tokens: Tensor, /) -> Slots:
        """Group tokens `[B,N,D]` into slots, whatever the tokens' order."""


@runtime_checkable
class Filter(Block, Protocol):
    def forward(self, slots: Tensor, /) -> Filtered:
        """Keep what matters of slots `[B,N,D]`."""


@runtime_checkable
class Decoder(Block, Protocol):
    def forward(self, slots: Tensor, /) -> Reconstruction:
        """Draw the image that slots `[B,K,D]` describe."""
