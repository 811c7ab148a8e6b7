"""The part of a spec that `adapt` replaces."""

import functools
import hashlib
import json
from typing import Any, Self

from tfctr.features._adapt import Learnt
from tfctr.features._encoder import Encoder
from tfctr.features._fields import Statistics, lay_out
from tfctr.features._kinds import Feature
from tfctr.features._labels import LabelStatistics


class Adapted:
    """What was learnt, and what derives from it: the layout, the encoder and a digest."""

    def __init__(
        self, features: tuple[Feature, ...], learnt: Learnt, left_out: dict[str, str]
    ) -> None:
        self.learnt = learnt
        self.fields = lay_out(features, learnt.statistics)
        self.left_out = {k: v for k, v in left_out.items() if k not in {f.name for f in features}}

    @functools.cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.fields)

    @functools.cached_property
    def digest(self) -> str:
        """Differs between specs that encode any row differently."""
        digest = hashlib.blake2b(digest_size=6)
        for field in self.fields:
            learnt = field.statistics
            state = (
                learnt.vocabulary,
                learnt.additions,
                learnt.boundaries,
                learnt.center,
                learnt.spread,
            )
            digest.update(json.dumps([field.feature.get_config(), state]).encode())
        return digest.hexdigest()

    def get_config(self) -> dict[str, Any]:
        label = self.learnt.label
        return {
            "rows": self.learnt.rows,
            "label": label and {k: v for k, v in vars(label).items() if k != "evidence"},
            "left_out": self.left_out,
            "statistics": {field.feature.name: vars(field.statistics) for field in self.fields},
        }

    @classmethod
    def from_config(cls, features: tuple[Feature, ...], config: dict[str, Any]) -> Self:
        statistics = {name: Statistics(**values) for name, values in config["statistics"].items()}
        label = config["label"] and LabelStatistics(**config["label"])
        return cls(features, Learnt(config["rows"], statistics, label), config["left_out"])
