"""Which values of a column have an embedding, and how that changes from day to day."""

import base64
import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features.kinds._learner import Extension, State, described
from tfctr.io import _text

_MAX_WAITING = 1 << 17


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vocabulary(State):
    """What was learnt about a column of categories.

    Attributes:
        occurrences: How many categories the column holds.
        unseen: How many of those are not in the vocabulary.
        vocabulary: The known categories, the most frequent first, and then those added later.
        additions: The `(start, stop)` of the rows that each extension gave its new values.
        rows: How many rows were read.
        cut: How many of those have more categories than are used.
        composed: Whether a known category is also known with its accents decomposed.
        novelty: The share of unseen categories to expect in later rows.
        waiting: A 32-bit hash for each recent occurrence of a value that is still too rare, the
            newest first, in base 64.
        idle: For each known category, how many extensions ago it last occurred; empty for none.
        evicted: How many categories have given their rows to others.
    """

    occurrences: int = described()
    unseen: int = described()
    vocabulary: Sequence[str] = dataclasses.field(default=(), repr=False)
    additions: Sequence[Sequence[int]] = ()
    rows: int = described()
    cut: int = described()
    composed: bool = described(False)
    novelty: float = described(0.0)
    waiting: str = described("")
    idle: Sequence[int] = described(())
    evicted: int = described()


def renewed(
    old: Vocabulary, totals: pa.Table, min_count: int, max_values: int, extension: Extension
) -> Vocabulary:
    """Lets the values enter that have now come often enough, the most frequent first.

    They take the rows of long-gone values, if those may leave, and then new rows. `unseen` falls
    by their earlier occurrences.

    Args:
        old: The vocabulary so far.
        totals: The `value` and `count` of each category in the later rows.
        min_count: How often a value must have come, over all days.
        max_values: The most that the vocabulary may hold.
        extension: Where new rows start, and when a value is long gone.
    """
    places = pc.index_in(totals["value"], pa.array(old.vocabulary, pa.large_string()))
    idle = np.array(old.idle or [0] * len(old.vocabulary), np.int64) + 1
    idle[places.drop_null().to_numpy()] = 0

    fresh = totals.filter(places.is_null())
    hashes, waiting = _hashes(fresh), np.frombuffer(base64.b64decode(old.waiting), "<u4")
    ordered = np.sort(waiting)
    earlier = ordered.searchsorted(hashes, "right") - ordered.searchsorted(hashes)
    counts = fresh["count"].to_numpy()
    ready = most_frequent(fresh.set_column(1, "count", [counts + earlier]), min_count)

    gone = np.flatnonzero(idle >= (extension.forget_after or np.inf))
    gone = gone[np.lexsort([-gone, -idle[gone]])][: len(ready)]
    entering = ready[: len(gone) + max_values - len(old.vocabulary)]
    values, added = fresh["value"].take(entering).to_pylist(), len(entering) - len(gone)
    vocabulary = np.array([*old.vocabulary, *values[len(gone) :]], object)
    vocabulary[gone], idle[gone] = values[: len(gone)], 0

    rare = counts + earlier < min_count
    rest = waiting[~np.isin(waiting, hashes[entering])]
    rows = extension.free_row, extension.free_row + added
    return dataclasses.replace(
        old,
        distinct=old.distinct + int(np.sum(earlier == 0)),
        unseen=max(old.unseen - int(earlier[entering].sum()), 0),
        vocabulary=tuple(vocabulary),
        additions=(*old.additions, *[rows] * bool(added)),
        waiting=_queued(hashes[rare], counts[rare], rest, seed=old.rows),
        idle=(*idle.tolist(), *[0] * added),
        evicted=old.evicted + len(gone),
    )


def most_frequent(totals: pa.Table, min_count: int) -> np.ndarray:
    """The positions of the values that have come often enough, the most frequent first."""
    enough = np.flatnonzero(totals["count"].to_numpy() >= min_count)
    order = [("count", "descending"), ("value", "ascending")]
    return enough[pc.sort_indices(totals.take(enough), order).to_numpy()]


def waiting_list(totals: pa.Table, min_count: int) -> str:
    """The first `waiting` of a vocabulary."""
    rare = totals.filter(totals["count"].to_numpy() < min_count)
    return _queued(_hashes(rare), rare["count"].to_numpy(), np.zeros(0, "<u4"), seed=0)


def _queued(hashes: np.ndarray, counts: np.ndarray, older: np.ndarray, seed: int) -> str:
    """Where there is no room for all, other values get it each day, so that each has its turn."""
    order = np.random.default_rng(seed).permutation(np.argsort(hashes))
    order = order[: counts[order].cumsum().searchsorted(_MAX_WAITING) + 1]
    queue = np.concatenate([hashes[order].repeat(counts[order]), older])[:_MAX_WAITING]
    return base64.b64encode(queue.astype("<u4").tobytes()).decode()


def _hashes(totals: pa.Table) -> np.ndarray:
    if not len(totals):
        return np.zeros(0, np.uint32)
    text = totals["value"].combine_chunks().cast(pa.string())
    return _text.fingerprint(_text.to_tensor(text)).numpy().astype(np.uint32)
