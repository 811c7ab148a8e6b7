"""An export, in process."""

import os
import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfctr.serving import _description, _versions
from tfctr.serving._predictor import Columns, Predictor

_ON_CPU = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)


def load(path: str | os.PathLike[str]) -> "Scorer":
    """Loads an export, to score raw rows on the CPU as the server would.

    Args:
        path: One version, or the base folder, of which the highest version is taken.

    Returns:
        A `Scorer`, with `predict`, `rank` and `check`.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(200)
        >>> model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, label="click"))
        >>> _ = tfctr.export(model, "models/clicks")
        >>> tfctr.serving.load("models/clicks").predict(log[:3]).shape
        (3,)
    """
    return Scorer(find_version(path))


def find_version(path: str | os.PathLike[str]) -> pathlib.Path:
    folder = pathlib.Path(path).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"No such folder: {path}")
    if not (folder / _description.FILE).exists():
        folder = _versions.latest(folder) or folder
    if not (folder / _description.FILE).exists():
        raise FileNotFoundError(
            f"{folder} holds no export of tfctr: {_description.FILE} is missing."
        )
    return folder


def read_saved_model(folder: pathlib.Path) -> Any:
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())


class Scorer(Predictor):
    """Scores raw rows with a SavedModel. `tfctr.serving.load` makes one.

    Attributes:
        path: The folder of the version.
    """

    def __init__(self, folder: pathlib.Path) -> None:
        self.path = str(folder)
        self._description = _description.read(folder)

        # A session on the graph, as in the server, needs none of the functions rebuilt in Python.
        saved = read_saved_model(folder).meta_graphs[0]
        self._saved_signatures = dict(saved.signature_def)
        with tf.Graph().as_default():
            tf.graph_util.import_graph_def(saved.graph_def, name="")
            self._session = tf.compat.v1.Session(config=_ON_CPU)
        variables = {saved.saver_def.filename_tensor_name: str(folder / "variables" / "variables")}
        self._session.run(saved.saver_def.restore_op_name, variables)

    @property
    def description(self) -> _description.Description:
        return self._description

    @property
    def _signatures(self) -> Mapping[str, Any]:
        return self._saved_signatures

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Columns:
        saved = self._signatures[signature]
        fetches = {name: tensor.name for name, tensor in saved.outputs.items()}
        return self._session.run(fetches, {t.name: inputs[k] for k, t in saved.inputs.items()})
