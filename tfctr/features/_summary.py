"""A spec as a table."""

from collections.abc import Mapping, Sequence

from tfctr._utils import _display
from tfctr.features._layout import table_size
from tfctr.features.kinds._field import Field
from tfctr.features.targets._target import Target

_WIDTH = 16


def summarize(
    fields: Sequence[Field],
    targets: Sequence[Target],
    weight: str | None,
    num_rows: int,
    left_out: Mapping[str, str],
) -> _display.Table:
    title = f"FeatureSpec: {len(fields)} fields, {table_size(fields):,} embedding rows"
    title += f", adapted on {num_rows:,} rows"
    title += "".join(f"; label {target.describe()}" for target in targets)
    title += f"; weight {weight!r}" if weight else ""

    rows = [_row(field, num_rows) for field in fields]
    rows += [[name, "left out", *[""] * 4, reason] for name, reason in left_out.items()]
    header = ["field", "kind", "distinct", "missing", "unseen", "memory", "encoding"]
    note = f"Memory is that of embeddings of width {_WIDTH}. Adam needs twice as much again."
    return _display.Table(title, header, rows, range(2, 6), [note])


def _row(field: Field, rows: int) -> list[str]:
    feature, state = field.feature, field.statistics
    own_rows = len(field.rows) + sum(map(len, field.added_rows))
    size = own_rows * _WIDTH * 4 * (feature.owner == feature.name)
    return [
        field.name,
        type(feature).__name__,
        f"{state.distinct:,}" if state.distinct and field.name == feature.name else "",
        f"{state.missing / rows:.1%}",
        f"{state.unseen / max(state.occurrences, 1):.1%}" if field.has_vocabulary else "",
        f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB",
        feature.describe(field),
    ]
