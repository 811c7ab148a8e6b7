"""Click-through-rate prediction on Keras 3, from a raw log to TensorFlow Serving."""

import importlib.metadata

import keras

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"tfctr needs Keras's TensorFlow backend, not {keras.backend.backend()!r}. "
        "Set KERAS_BACKEND=tensorflow before Keras is imported."
    )

from tfctr import (
    datasets,
    evaluation,
    explain,
    features,
    io,
    layers,
    metrics,
    models,
    optimizers,
    serving,
)
from tfctr._utils import _allocator
from tfctr.data._history import with_history
from tfctr.data._split import split
from tfctr.evaluation._comparison import compare
from tfctr.evaluation._report import evaluate
from tfctr.features import (
    Binary,
    Categorical,
    FeatureSpec,
    MultiValued,
    Numeric,
    Rate,
    Regression,
    Sequence,
    Timestamp,
    Vector,
)
from tfctr.models._model import Model
from tfctr.serving._export import export
from tfctr.training._calibrate import calibrate
from tfctr.training._grow import grow
from tfctr.training._retrain import retrain
from tfctr.training._train import train

_allocator.pool_tensors()

__version__ = importlib.metadata.version("tfctr")

__all__ = [
    "Binary",
    "Categorical",
    "FeatureSpec",
    "Model",
    "MultiValued",
    "Numeric",
    "Rate",
    "Regression",
    "Sequence",
    "Timestamp",
    "Vector",
    "calibrate",
    "compare",
    "datasets",
    "evaluate",
    "evaluation",
    "explain",
    "export",
    "features",
    "grow",
    "io",
    "layers",
    "metrics",
    "models",
    "optimizers",
    "retrain",
    "serving",
    "split",
    "train",
    "with_history",
]
