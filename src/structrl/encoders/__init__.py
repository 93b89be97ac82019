"""From observations to tokens, and from tokens to slots and back to images."""

from structrl.encoders.belief import BeliefGRU, BeliefLSTM, Memoryless
from structrl.encoders.cell import CellEncoder
from structrl.encoders.conv import ConvEncoder
from structrl.encoders.decoder import PatchDecoder, SpatialBroadcastDecoder
from structrl.encoders.kmeans import SoftKMeans
from structrl.encoders.mlp import MLPEncoder
from structrl.encoders.patch import PatchEncoder
from structrl.encoders.residual import ResidualEncoder
from structrl.encoders.slot_attention import SlotAttention

__all__ = [
    "BeliefGRU",
    "BeliefLSTM",
    "CellEncoder",
    "ConvEncoder",
    "MLPEncoder",
    "Memoryless",
    "PatchDecoder",
    "PatchEncoder",
    "ResidualEncoder",
    "SlotAttention",
    "SoftKMeans",
    "SpatialBroadcastDecoder",
]
