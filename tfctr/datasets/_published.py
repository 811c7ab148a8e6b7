"""Readers and specs for well-known data sets, as they are published. Nothing is downloaded."""

import os
import pathlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features import Categorical, MultiValued, Numeric, Timestamp
from tfctr.features._spec import FeatureSpec
from tfctr.io import CSV, LibFM, Source
from tfctr.io._files import Paths, find_files
from tfctr.io._open import open_source

_AVAZU = """
    C1 banner_pos site_id site_domain site_category app_id app_domain app_category device_id
    device_ip device_model device_type device_conn_type C14 C15 C16 C17 C18 C19 C20 C21
"""
_FRAPPE = "user item daytime weekday isweekend homework cost weather country city"


class Published(NamedTuple):
    """A source, and a spec for it that is yet to be adapted, on the training rows."""

    source: Source
    spec: FeatureSpec


def criteo(path: Paths) -> Published:
    """Criteo Labs' click logs, `train.txt` or `day_0.gz`: 13 counts and 26 categories.

    Examples:
        >>> _ = pathlib.Path("train.txt").write_text("\\t".join(["1"] * 40))
        >>> source, spec = tfctr.datasets.criteo("train.txt")
        >>> len(spec.columns)
        39
    """
    features = [Numeric(f"I{i}") for i in range(1, 14)] + [
        Categorical(f"C{i}") for i in range(1, 27)
    ]
    columns = ["label", *(feature.name for feature in features)]
    source = CSV(path, delimiter="\t", columns=columns, quote=None)
    return Published(source, FeatureSpec(features, "label"))


def avazu(path: Paths) -> Published:
    """Avazu's mobile ad clicks, `train.gz`. Its `hour` becomes the hour and the weekday.

    Examples:
        >>> _ = pathlib.Path("train.csv").write_text("id,click,hour\\n7,0,14102100")
        >>> tfctr.datasets.avazu("train.csv").spec.label
        'click'
    """
    features = [Timestamp("hour", format="%y%m%d"), *map(Categorical, _AVAZU.split())]
    return Published(CSV(path), FeatureSpec(features, "click"))


def frappe(path: Paths) -> Published:
    """Frappe's app usage (Baltrunas et al. 2015) with sampled negatives, as libFM or CSV files.

    Examples:
        >>> _ = pathlib.Path("train.libfm").write_text("-1" + " 7:1" * 10)
        >>> tfctr.datasets.frappe("train.libfm").source.column_names[:3]
        ['label', 'user', 'item']
    """
    files, names = find_files(path), _FRAPPE.split()
    source = LibFM(files, fields=names) if ".libfm" in files[0].name else CSV(files)
    return Published(source, FeatureSpec(map(Categorical, names), "label"))


def movielens(folder: str | os.PathLike[str]) -> Published:
    """MovieLens-1M (Harper and Konstan 2015), from the folder with its three `.dat` files.

    As in the DCN-V2 paper, ratings of 4 and 5 are positive, 1 and 2 negative, and 3 is left out.

    Examples:
        >>> rows = {"ratings": "1::9::5::0", "users": "1::F::25::4::501", "movies": "9::Up::Drama"}
        >>> for name, line in rows.items():
        ...     _ = pathlib.Path(f"{name}.dat").write_text(line)
        >>> tfctr.datasets.movielens(".").spec.columns[:2]
        ['user', 'movie']
    """
    rows = _dat(folder, "ratings", "user movie rating timestamp")
    for name, columns in (
        ("users", "user gender age occupation zip"),
        ("movies", "movie title genres"),
    ):
        side = _dat(folder, name, columns)
        matched = side.take(pc.index_in(rows[side.column_names[0]], side[0].combine_chunks()))
        for column in side.column_names[1:]:
            rows = rows.append_column(column, matched[column])
    rating = rows["rating"].cast(pa.int8()).to_numpy()
    rows = rows.append_column("label", pa.array(np.int8(rating > 3))).filter(rating != 3)
    categories = map(Categorical, ["user", "movie", "gender", "age", "occupation", "zip"])
    features = [*categories, MultiValued("genres", max_length=6), Timestamp("timestamp")]
    return Published(open_source(rows), FeatureSpec(features, "label"))


def _dat(folder: str | os.PathLike[str], name: str, columns: str) -> pa.Table:
    lines = pathlib.Path(folder, f"{name}.dat").expanduser().read_bytes().decode("latin-1")
    cells = pc.split_pattern(pa.array(lines.replace("\r", "").strip().split("\n")), "::")
    return pa.table({column: pc.list_element(cells, i) for i, column in enumerate(columns.split())})
