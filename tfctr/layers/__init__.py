"""Keras layers. Those that are given a spec take its batches. The others work in any model."""

from tfctr.layers._bilinear_fusion import BilinearFusion
from tfctr.layers._bucket_ranks import BucketRanks
from tfctr.layers._counts import Counts
from tfctr.layers._cross import CrossLayer
from tfctr.layers._cross_v2 import CrossLayerV2
from tfctr.layers._dense_features import DenseFeatures
from tfctr.layers._dot_interaction import DotInteraction
from tfctr.layers._expert_gate import ExpertGate
from tfctr.layers._field_embedding import FieldEmbedding
from tfctr.layers._fm_interaction import FMInteraction
from tfctr.layers._hash_codebook import HashCodebook
from tfctr.layers._hcnet import HCNet
from tfctr.layers._linear_term import LinearTerm
from tfctr.layers._mlp import MLP
from tfctr.layers._pair_term import PairTerm
from tfctr.layers._quadratic_layer import QuadraticLayer
from tfctr.layers._self_attention import SelfAttention
from tfctr.layers._sharing import Sharing, SharingLayer
from tfctr.layers._target_attention import TargetAttention
from tfctr.layers._transformer_block import TransformerBlock

__all__ = [
    "MLP",
    "BilinearFusion",
    "BucketRanks",
    "Counts",
    "CrossLayer",
    "CrossLayerV2",
    "DenseFeatures",
    "DotInteraction",
    "ExpertGate",
    "FMInteraction",
    "FieldEmbedding",
    "HCNet",
    "HashCodebook",
    "LinearTerm",
    "PairTerm",
    "QuadraticLayer",
    "SelfAttention",
    "Sharing",
    "SharingLayer",
    "TargetAttention",
    "TransformerBlock",
]
