"""An export, in process."""

import os
import pathlib
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from tfctr.features import _columns, _text
from tfctr.features._kinds import Feature, TextFeature
from tfctr.features._spec import FeatureSpec
from tfctr.io._open import SourceLike, open_source
from tfctr.io._source import Block
from tfctr.serving import _versions
from tfctr.serving._export import SPEC_FILE

_BATCH_ROWS = 1024


def load(path: str | os.PathLike[str]) -> "Scorer":
    """Loads an export, to score raw rows as the server would.

    Args:
        path: One version, or the base folder, of which the highest version is taken.
    """
    folder = pathlib.Path(path).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"No such folder: {path}")
    if not (folder / SPEC_FILE).exists():
        folder = _versions.latest(folder) or folder
    if not (folder / SPEC_FILE).exists():
        raise FileNotFoundError(f"{folder} holds no export of tfctr: {SPEC_FILE} is not there.")
    return Scorer(folder)


class Scorer:
    """Scores raw rows with a SavedModel. `tfctr.serving.load` makes one.

    Attributes:
        path: The folder of the version.
        features: The columns that it takes.
        output: `"probability"` or `"prediction"`.
    """

    def __init__(self, folder: pathlib.Path) -> None:
        spec = FeatureSpec.load(folder / SPEC_FILE)
        self._label = spec.label
        self._module = tf.saved_model.load(str(folder))
        self.path = str(folder)
        self.features = spec.features
        (self.output,) = self._module.signatures["serving_default"].structured_outputs

    def predict(self, source: SourceLike) -> np.ndarray:
        """Returns one float32 score for each row of a source, in order."""
        return np.concatenate([scores for _, scores in self.stream(source)])

    def stream(
        self, source: SourceLike, keep: Sequence[str] = ()
    ) -> Iterator[tuple[Block, np.ndarray]]:
        """Yields blocks of rows, whose `table` also has the columns `keep`, with their scores."""
        names = [*(feature.name for feature in self.features), *keep]
        for block in _columns.read_rows(open_source(source), names, self._label):
            columns = [_raw(block, feature) for feature in self.features]
            scores = [
                self._module.score(*(x[start : start + _BATCH_ROWS] for x in columns))[self.output]
                for start in range(0, len(block), _BATCH_ROWS)
            ]
            yield block, np.concatenate(scores)


def _raw(block: Block, feature: Feature) -> tf.Tensor | np.ndarray:
    if isinstance(feature, TextFeature):
        return _text.to_tensor(_columns.read_text(block, feature))
    return _columns.read_floats(block, feature)
