"""What it takes to define a kind of feature or of label, and what a spec's `check` finds."""

from tfctr.features._drift import Drift, DriftWarning
from tfctr.features._spec import FeatureSpec as FeatureSpec
from tfctr.features.kinds._categorical import Categorical as Categorical
from tfctr.features.kinds._feature import Feature, Raw
from tfctr.features.kinds._field import Encoded, Field, Layout
from tfctr.features.kinds._learner import Extension, Learner, State
from tfctr.features.kinds._multi_valued import MultiValued as MultiValued
from tfctr.features.kinds._numeric import Numeric as Numeric
from tfctr.features.kinds._sequence import Sequence as Sequence
from tfctr.features.kinds._timestamp import Timestamp as Timestamp
from tfctr.features.kinds._vector import Vector as Vector
from tfctr.features.targets._binary import Binary as Binary
from tfctr.features.targets._rate import Rate as Rate
from tfctr.features.targets._regression import Regression as Regression
from tfctr.features.targets._target import LabelStatistics, Target

__all__ = [
    "Drift",
    "DriftWarning",
    "Encoded",
    "Extension",
    "Feature",
    "Field",
    "LabelStatistics",
    "Layout",
    "Learner",
    "Raw",
    "State",
    "Target",
]
