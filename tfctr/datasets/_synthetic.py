"""A synthetic click log."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _checks

_TAGS = np.array(["sale", "new", "video", "local", "brand", "game"])


def synthetic_clicks(rows: int = 100_000, *, seed: int = 0) -> pa.Table:
    """Makes a synthetic click log, with about one click in four rows.

    Most of the signal is in two planted crosses, which no linear model can learn: each pair of
    `site` and `category` has its own random effect, and so has each pair of `device` and `hour`.
    `user_id`, `price` (which has gaps) and the list `tags` add a little on their own.

    Args:
        rows: How many rows to make.
        seed: Chooses the rows. The effects are the same for every seed, so a model trained on one
            log can be tested on another.

    Returns:
        The columns above and the label `click`, as an Arrow table, which is a source.

    Examples:
        >>> tfctr.datasets.synthetic_clicks(10).shape
        (10, 8)
    """
    rows = _checks.integer("rows", rows)
    world, rng = np.random.default_rng([0, 3]), np.random.default_rng([seed, 4])

    site, category, device, hour = (rng.integers(size, size=rows) for size in (30, 20, 3, 24))
    user = (2000 ** rng.random(rows)).astype(int)
    price = rng.lognormal(3, 1, rows).round(2).clip(0.01)
    tags = rng.random((rows, len(_TAGS))) < 0.25
    logit = (
        -1.5
        + world.normal(0, 1.2, (30, 20))[site, category]
        + world.normal(0, 0.7, (3, 24))[device, hour]
        + world.normal(0, 0.3, 2000)[user]
        + tags @ world.normal(0, 0.3, len(_TAGS))
        - 0.3 * (np.log(price) - 3)
    )

    offsets = np.concatenate([[0], tags.sum(axis=1).cumsum()]).astype(np.int32)
    return pa.table(
        {
            "user_id": user,
            "site": np.char.add("site-", site.astype(str)),
            "category": np.char.add("category-", category.astype(str)),
            "device": np.array(["phone", "tablet", "desktop"])[device],
            "hour": hour,
            "price": pa.array(price, mask=rng.random(rows) < 0.05),
            "tags": pc.binary_join(
                pa.ListArray.from_arrays(offsets, _TAGS[tags.nonzero()[1]]), "|"
            ),
            "click": (rng.logistic(size=rows) < logit).astype(np.int8),
        }
    )
