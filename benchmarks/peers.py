"""One-hot logistic regression and LightGBM, each tuned on the validation rows."""

import dataclasses
from collections.abc import Callable, Iterator

import lightgbm
import numpy as np
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import tfctr
from benchmarks.data import Split


def logistic_regression(split: Split, seed: int) -> np.ndarray:
    """On tfctr's own encoding, tuning `C` and the smallest count that earns a weight."""

    def candidates() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for min_count in 1, 2:
            spec = _spec(split, min_count)
            train, valid, test = (_one_hot(spec, rows) for rows in split[:3])
            model = LogisticRegression(solver="newton-cg", warm_start=True)
            for c in 0.01, 0.03, 0.1, 0.3, 1.0, 3.0:
                model.set_params(C=c).fit(train, split.labels(split.train))
                yield model.decision_function(valid), model.decision_function(test)

    return _best(split, candidates)


def boosted_trees(split: Split, seed: int) -> np.ndarray:
    """With native categories and early stopping, tuning the number of leaves."""
    spec = _spec(split, min_count=2)
    slots = [field for field in spec.fields for _ in field.slots]
    categories = [i for i, f in enumerate(slots) if not isinstance(f.feature, tfctr.Numeric)]
    train, valid, test = (
        _encode(spec, rows)["ids"] - [field.rows.start for field in slots] for rows in split[:3]
    )

    def candidates() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for leaves in 15, 127:
            rows = lightgbm.Dataset(
                train, split.labels(split.train), categorical_feature=categories
            )
            settings = {"objective": "binary", "metric": "auc", "num_leaves": leaves, "seed": seed}
            model = lightgbm.train(
                {**settings, "feature_fraction": 0.7, "num_threads": 1, "verbose": -1},
                rows,
                num_boost_round=1000,
                valid_sets=[rows.create_valid(valid, split.labels(split.valid))],
                callbacks=[lightgbm.early_stopping(20, verbose=False)],
            )
            yield np.asarray(model.predict(valid)), np.asarray(model.predict(test))

    return _best(split, candidates)


def _best(split: Split, candidates: Callable[[], Iterator[tuple]]) -> np.ndarray:
    """The test scores of the candidate with the best validation scores."""
    return max(candidates(), key=lambda c: roc_auc_score(split.labels(split.valid), c[0]))[1]


def _spec(split: Split, min_count: int) -> tfctr.FeatureSpec:
    features = [
        dataclasses.replace(f, min_count=min_count) if hasattr(f, "min_count") else f
        for f in tfctr.FeatureSpec.infer(split.train, split.label).features
    ]
    return tfctr.FeatureSpec(features).adapt(split.train)


def _encode(spec: tfctr.FeatureSpec, rows: object) -> dict[str, np.ndarray]:
    (batch,) = spec.dataset(rows, batch_size=2**30).as_numpy_iterator()
    return batch


def _one_hot(spec: tfctr.FeatureSpec, rows: object) -> scipy.sparse.csr_matrix:
    batch = _encode(spec, rows)
    count, slots = batch["ids"].shape
    entries = batch["values"].ravel(), (np.repeat(np.arange(count), slots), batch["ids"].ravel())
    return scipy.sparse.csr_matrix(entries, shape=(count, spec.num_embeddings))
