# ruff: noqa: F401
from tfctr.features import Categorical, Feature, MultiValued, Numeric, Timestamp, Vector
from tfctr.features.kinds._field import MAX_ROWS
