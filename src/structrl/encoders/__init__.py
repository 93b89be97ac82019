"""From observations to tokens, and from tokens to slots and back to images."""

from structrl.encoders.belief import BeliefLSTM
from structrl.encoders.conv import ConvEncoder
from structrl.encoders.decoder import PatchDecoder, SpatialBroadcastDecoder
from structrl.encoders.mlp import MLPEncoder
from structrl.encoders.patch import PatchEncoder
from structrl.encoders.residual import ResidualEncoder
from structrl.encoders.slot_attention import SlotAttention

__all__ = [
    "BeliefLSTM",
    "ConvEncoder",
    "MLPEncoder",
    "PatchDecoder",
    "PatchEncoder",
    "ResidualEncoder",
    "SlotAttention",
    "SpatialBroadcastDecoder",
]
