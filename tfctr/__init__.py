"""Click-through-rate prediction on Keras 3, from a raw log to TensorFlow Serving."""

import importlib.metadata

import keras

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"tfctr needs Keras's TensorFlow backend, not {keras.backend.backend()!r}. "
        "Set KERAS_BACKEND=tensorflow before Keras is imported."
    )

from tfctr import datasets, explain, io, layers, metrics, models, optimizers, serving
from tfctr.features._kinds import Categorical, MultiValued, Numeric, Timestamp, Vector
from tfctr.features._spec import FeatureSpec
from tfctr._split import split
from tfctr.serving._export import export

__version__ = importlib.metadata.version("tfctr")

__all__ = [
    "Categorical",
    "FeatureSpec",
    "MultiValued",
    "Numeric",
    "Timestamp",
    "Vector",
    "datasets",
    "explain",
    "export",
    "io",
    "layers",
    "metrics",
    "models",
    "optimizers",
    "serving",
    "split",
]
