"""A view of some of a source's rows."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tfctr.io._source import Block, Source, Stamp, joined


@dataclasses.dataclass(eq=False, repr=False)
class Filtered(Source):
    """The rows of `whole` that `keep` marks, given a block that has `columns`."""

    whole: Source
    columns: Sequence[str]
    keep: Callable[[Block], np.ndarray]
    suffix: str = ""

    @property
    def name(self) -> str:
        return self.whole.name + self.suffix

    @property
    def column_names(self) -> list[str]:
        return self.whole.column_names

    @property
    def stored_names(self) -> list[str]:
        return self.whole.stored_names

    @property
    def parts(self) -> list[Source]:
        return [self._over(part) for part in self.whole.parts]

    def repeatable(self) -> Source:
        return self._over(self.whole.repeatable())

    def with_label(self, label: str) -> Source:
        return self._over(self.whole.with_label(label))

    def stamp(self) -> Stamp | None:
        return self.whole.stamp()

    def _over(self, whole: Source) -> Source:
        return self if whole is self.whole else dataclasses.replace(self, whole=whole)

    def _missing_column_hint(self) -> str:
        return self.whole._missing_column_hint()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for block in joined(self.whole._blocks(list(dict.fromkeys([*columns, *self.columns])))):
            keep = self.keep(block)
            block = dataclasses.replace(block, table=block.table.select(columns))
            yield block if keep.all() else block.filter(keep)


def require(source: Source, column: str) -> str:
    """Returns the name of a column that no file or table of a source may lack."""
    source.position(column)
    for part in source.parts:
        if part.column_names:
            part.position(column)
    return column
