"""What a model has learnt about its fields."""

from tfctr.explain._codebook import CodebookUsage, codebook_usage
from tfctr.explain._embeddings import embeddings
from tfctr.explain._importance import Importance, permutation_importance
from tfctr.explain._interactions import Interactions, interactions
from tfctr.explain._key_fields import rank_by_attention, rank_by_feature_number

__all__ = [
    "CodebookUsage",
    "Importance",
    "Interactions",
    "codebook_usage",
    "embeddings",
    "interactions",
    "permutation_importance",
    "rank_by_attention",
    "rank_by_feature_number",
]
