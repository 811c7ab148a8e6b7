"""CatBoost and LightGBM at their defaults, on one thread, stopped early on the validation rows."""

import re
from collections.abc import Callable

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.data import Split

Scorer = Callable[[pa.Table], np.ndarray]

_PATIENCE = 100
# The columns of each set that name things, though they may look like numbers.
_IDS = {
    "hotel": "agent|company",
    "diabetes": ".*_id",
    "criteo": r"C\d+",
    "avazu": "(?!hour).*",
    "kuairand": ".*_id|tab",
    "frappe": ".*",
    "ml1m": "user|movie|occupation|zip",
}


def fit_catboost(name: str, split: Split, seed: int) -> Scorer:
    frame = _framer(name, split)
    train = frame(split.train)
    model = catboost.CatBoostClassifier(
        cat_features=list(train.select_dtypes(exclude="number")),
        early_stopping_rounds=_PATIENCE,
        random_seed=seed,
        thread_count=1,
        allow_writing_files=False,
        verbose=False,
    )
    valid = frame(split.valid), split.labels(split.valid)
    model.fit(train, split.labels(split.train), eval_set=valid)
    return lambda rows: model.predict_proba(frame(rows), thread_count=1)[:, 1]


def fit_lightgbm(name: str, split: Split, seed: int) -> Scorer:
    frame = _framer(name, split)
    train = lightgbm.Dataset(frame(split.train), split.labels(split.train))
    model = lightgbm.train(
        {"objective": "binary", "seed": seed, "num_threads": 1, "verbose": -1},
        train,
        num_boost_round=1000,  # As many as CatBoost has. Its own 100 would never stop early.
        valid_sets=[train.create_valid(frame(split.valid), split.labels(split.valid))],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
    return lambda rows: np.asarray(model.predict(frame(rows), num_threads=1))


def _framer(name: str, split: Split) -> Callable[[pa.Table], pd.DataFrame]:
    """Gives numbers as numbers, and text and ids as categories."""
    columns = [column for column in split.train.column_names if column != split.label]
    numbers = {
        column
        for column in columns
        if not re.fullmatch(_IDS.get(name, ""), column) and _holds_numbers(split.train, column)
    }

    def convert(rows: pa.Table, column: str) -> pd.Series:
        return (
            _numbers(rows, column) if column in numbers else _text(rows, column).astype("category")
        )

    return lambda rows: pd.DataFrame({column: convert(rows, column) for column in columns})


def _text(rows: pa.Table, column: str) -> pd.Series:
    return rows[column].cast(pa.string()).fill_null("").to_pandas()


def _numbers(rows: pa.Table, column: str) -> pd.Series:
    return _text(rows, column).replace("", "nan").astype(float)


def _holds_numbers(rows: pa.Table, column: str) -> bool:
    try:
        _numbers(rows, column)
    except ValueError:
        return False
    return True
