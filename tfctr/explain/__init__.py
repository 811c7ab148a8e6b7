"""What a model has learnt about its fields."""

from tfctr.explain._key_fields import rank_by_attention, rank_by_feature_number

__all__ = ["rank_by_attention", "rank_by_feature_number"]
