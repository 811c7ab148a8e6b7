"""An export, in process."""

import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tfctr.features._kinds import Feature
from tfctr.features._spec import FeatureSpec
from tfctr.serving import _versions
from tfctr.serving._predictor import Columns, Predictor

SPEC_FILE = "assets.extra/tfctr_features.json"

_ON_CPU = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)


def load(path: str | os.PathLike[str]) -> "Scorer":
    """Loads an export, to score raw rows on the CPU as the server would.

    Args:
        path: One version, or the base folder, of which the highest version is taken.
    """
    return Scorer(find_version(path))


def find_version(path: str | os.PathLike[str]) -> pathlib.Path:
    folder = pathlib.Path(path).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"No such folder: {path}")
    if not (folder / SPEC_FILE).exists():
        folder = _versions.latest(folder) or folder
    if not (folder / SPEC_FILE).exists():
        raise FileNotFoundError(f"{folder} holds no export of tfctr: {SPEC_FILE} is not there.")
    return folder


def read_saved_model(folder: pathlib.Path) -> Any:
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def public_signatures(meta_graph: Any) -> dict[str, Any]:
    return {k: v for k, v in sorted(meta_graph.signature_def.items()) if not k.startswith("__")}


class Scorer(Predictor):
    """Scores raw rows with a SavedModel. `tfctr.serving.load` makes one.

    Attributes:
        path: The folder of the version.
    """

    def __init__(self, folder: pathlib.Path) -> None:
        self.path = str(folder)
        self._spec = FeatureSpec.load(folder / SPEC_FILE)
        self._label = self._spec.label

        # A session on the graph, as in the server, needs none of the functions rebuilt in Python.
        saved = read_saved_model(folder).meta_graphs[0]
        self._signatures = public_signatures(saved)
        with tf.Graph().as_default():
            tf.graph_util.import_graph_def(saved.graph_def, name="")
            self._session = tf.compat.v1.Session(config=_ON_CPU)
        variables = {saved.saver_def.filename_tensor_name: str(folder / "variables" / "variables")}
        self._session.run(saved.saver_def.restore_op_name, variables)

    @property
    def features(self) -> Sequence[Feature]:
        return self._spec.features

    @property
    def signatures(self) -> Mapping[str, Any]:
        return self._signatures

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Columns:
        saved = self._signatures[signature]
        fetches = {name: tensor.name for name, tensor in saved.outputs.items()}
        return self._session.run(fetches, {t.name: inputs[k] for k, t in saved.inputs.items()})
