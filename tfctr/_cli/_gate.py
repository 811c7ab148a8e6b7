"""Decides whether a model that has just been trained may replace the version in place.

The two are compared on held-out rows that the version in place did not train on either. To know
those, each version that `tfctr train` publishes holds a record: a Bloom filter of its training
rows, and the scores that its own held-out rows got before it learnt from them.
"""

import io
import pathlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

import tfctr
from tfctr._utils import _bloom
from tfctr.evaluation import Comparison, Report
from tfctr.evaluation._judged import JudgedExport
from tfctr.evaluation._scored import Scored
from tfctr.features import Feature, Target
from tfctr.features._profile import row_hashes
from tfctr.io import Source
from tfctr.io._blank_rows import read_rows
from tfctr.layers._spec_layer import find_spec
from tfctr.serving import Scorer, _versions

FILE = "assets.extra/tfctr_trained_rows.npz"

_CONFIDENCE = 0.99
_MIN_ROWS, _MAX_SCORES = 100, 200_000
_FILTER_WORDS = 1 << 8, 1 << 22
# A pilot is one network that lacks a tenth of the rows, and so is a little worse than its model.
_SLACK_OF_LOSS, _SLACK_OF_GAIN = 0.005, 0.1


class Record(NamedTuple):
    """`scores` has a row for each label, and a column for each of the sorted `hashes`."""

    filter: np.ndarray
    hashes: np.ndarray
    scores: np.ndarray
    is_whole: np.ndarray  # False if it went on from a version without a record.


class Gate:
    """Judges a model by its report, which was made on a part of the source that it trained on.

    Attributes:
        objections: Why it should not be published.
        notes: What could not be judged.
    """

    def __init__(self, model: tfctr.Model, source: Source, base: str | None, resumed: bool) -> None:
        self._spec, self._source, self._resumed = find_spec(model), source, resumed
        self._reports: list[Report] = [*reports_of(model).values()]
        self._held_out = self._reports[0].source or source
        self.objections: list[str] = []
        self.notes: list[str] = []
        for report in self._reports:
            rows = report._scored
            self._compare(report._target, rows, _constant(rows), "a constant")
        self._rival = self._record = None
        if base and (folder := _versions.latest(pathlib.Path(base).expanduser())):
            try:
                self._rival, self._record = tfctr.serving.load(folder), _read(folder)
                self._compare_with(self._rival, f"version {folder.name}")
            except (ValueError, OSError, tf.errors.OpError) as error:
                self.notes.append(f"It was not compared with version {folder.name}. {error}")

    def files(self) -> dict[str, bytes]:
        """The new version's record."""
        features, earlier = self._spec.features, self._record if self._resumed else None
        if self._rival and list(self._rival.features) != list(features):
            earlier = None
        size = int(np.clip(1 << (self._spec.num_rows // 4).bit_length(), *_FILTER_WORDS))
        words = _bloom.resized(earlier.filter if earlier else np.zeros(1, np.int64), size)
        for hashes in self._hashes(self._source, features):
            _bloom.add(words, hashes)
        held_out = np.concatenate(self._hashes(self._held_out, features))
        hashes, first = (x[:_MAX_SCORES] for x in np.unique(held_out, return_index=True))
        scored = [report._scored.take(first) for report in self._reports]
        scores = np.stack([np.where(x.weights > 0, x.scores, np.nan) for x in scored])
        is_whole = earlier.is_whole if earlier else np.array(not self._resumed)
        np.savez(file := io.BytesIO(), **Record(words, hashes, scores, is_whole)._asdict())
        return {FILE: file.getvalue()}

    def _compare_with(self, rival: Scorer, name: str) -> None:
        judged, record = JudgedExport(rival), self._record
        for block in read_rows(self._held_out, judged.columns, self._spec.label_columns[0]):
            judged.add(block)
        theirs = judged.scores()
        hashes = np.concatenate(self._hashes(self._held_out, rival.features))
        trained = _bloom.holds(record.filter, hashes) if record else np.zeros(len(hashes), bool)
        if not (self._resumed or (record and record.is_whole) or self._is_disjoint(rival)):
            trained[:] = True
        for i, label in enumerate(theirs):
            theirs[label] = np.where(trained, np.nan, theirs[label])
            if record:
                places = record.hashes.searchsorted(hashes).clip(max=len(record.hashes) - 1)
                known = record.hashes[places] == hashes
                theirs[label][known] = record.scores[i, places[known]]
        for report in self._reports:
            target, rows = report._target, report._scored
            own = judged.targets.get(target.name)
            if own is None or own.is_probability != target.is_probability:
                self.notes.append(f"It was not compared with {name}, which has other labels.")
                continue
            fair = ~np.isnan(theirs[target.name]) & (rows.weights > 0)
            if fair.sum() < _MIN_ROWS:
                reason = "too few of the held-out rows are known to be new to it"
                self.notes.append(f"It was not compared with {name}: {reason}.")
                continue
            self._compare(target, rows.take(fair), theirs[target.name][fair], name)

    def _is_disjoint(self, rival: Scorer) -> bool:
        """Whether the source has none of the few training rows that every export remembers."""
        witnesses = rival.description.witnesses
        own = self._hashes(self._source, rival.features) if witnesses else []
        return bool(own) and not any(np.isin(hashes >> 32, witnesses).any() for hashes in own)

    def _compare(self, target: Target, ours: Scored, scores: np.ndarray, name: str) -> None:
        if not ours.weights.any() or not np.ptp(ours.labels[ours.weights > 0]):
            return
        theirs, constant = (ours._replace(scores=x.astype("f4")) for x in (scores, _constant(ours)))
        found = Comparison(target, theirs, ours, None, _CONFIDENCE)
        loss, base = found.log_loss or found.rmse, Report(target, constant)
        scale = base.log_loss or base.rmse
        if loss is None or scale is None:
            return
        slack = _SLACK_OF_LOSS * scale + _SLACK_OF_GAIN * max(scale - loss.first, 0)
        if loss.low > 0 and loss.difference > slack:
            figure = "log loss" if found.log_loss else "RMSE"
            self.objections.append(
                f"it is clearly worse than {name}, with a {figure} of {loss.second:.4f} against "
                f"{loss.first:.4f} for {target.name!r} on {len(scores):,} held-out rows"
            )

    def _hashes(self, source: Source, features: Sequence[Feature]) -> list[np.ndarray]:
        blocks = read_rows(source, [f.name for f in features], self._spec.label_columns[0])
        return [row_hashes({f.name: f.read(block) for f in features}) for block in blocks]


def reports_of(model: tfctr.Model) -> Mapping[str, Report]:
    """By label or, for a lone one, under no name."""
    return model.report if isinstance(model.report, dict) else {"": model.report}


def _constant(rows: Scored) -> np.ndarray:
    return np.full(len(rows.labels), rows.mean(rows.labels) if rows.weights.any() else 0)


def _read(folder: pathlib.Path) -> Record | None:
    if not (folder / FILE).exists():
        return None
    with np.load(folder / FILE) as arrays:
        return Record(**arrays)
