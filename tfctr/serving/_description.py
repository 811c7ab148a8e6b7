"""What an export says of its columns, so that a scorer or a client reads rows as training did.

It is the JSON of a spec without its vocabularies, and with each feature's raw tensor and each
field's profile. It is a file of the export and, since the server shows nothing else, the method
name of a hidden signature. Another hidden signature encodes rows, to compare them with training.
"""

import dataclasses
import json
import pathlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfctr.features import Feature, FeatureSpec, Layout, Raw, _declaration, _stored
from tfctr.features._profile import Profile
from tfctr.models._outputs import Outputs

FILE = "assets.extra/tfctr_features.json"
SIGNATURE, ENCODER = "__tfctr_features", "__tfctr_encode"


@dataclasses.dataclass(frozen=True)
class Column(Feature):
    """Stands for a feature whose class this program lacks. Only the export can encode it."""

    tensor: Raw
    sample: Any = dataclasses.field(default=None, compare=False)

    @property
    def raw(self) -> Raw:
        return self.tensor

    @property
    def example(self) -> Any:
        return self.sample

    def layout(self, state: Any) -> list[Layout]:
        raise TypeError(f"To train on column {self.name!r}, import the class of its feature.")


class Description(NamedTuple):
    """An export's features, its labels' names and configs, and what it knows of its training."""

    features: Sequence[Feature]
    labels: dict[str, dict[str, Any] | None]
    weight: str | None = None
    profiles: Sequence[Profile] = ()
    witnesses: Sequence[int] = ()
    conditions: Sequence[tuple[str, str]] = ()


def to_json(spec: FeatureSpec, outputs: Outputs, fixed: Collection[str]) -> str:
    targets = [outputs.targets.get(target.name, target) for target in spec.targets]
    config = json.loads(FeatureSpec(spec.features, targets, spec.weight).to_json())
    config["features"] = [x for x in config["features"] if x["name"] not in fixed]
    config["raw"] = {f.name: [f.raw.dtype.name, *f.raw[1:], f.example] for f in spec.features}
    config["profiles"] = [vars(p) for p in spec.monitor().profiles if p.column not in fixed]
    config["witnesses"] = [] if fixed else spec.witnesses
    config["conditions"] = list(outputs.conditions.items())
    return _declaration.to_json(config)


def from_json(text: str) -> Description:
    config = _stored.migrated(json.loads(text))

    def feature(options: dict[str, Any]) -> Feature:
        try:
            return Feature.from_config(options)
        except _declaration.UnknownKind:
            dtype, size, separator, example = config["raw"][options["name"]]
            return Column(options["name"], Raw(tf.as_dtype(dtype), size, separator), example)

    labels = dict((x, None) if isinstance(x, str) else (x["name"], x) for x in config["labels"])
    features = list(map(feature, config["features"]))
    profiles = list(map(Profile.from_config, config.get("profiles", ())))
    others = (config.get(name, ()) for name in ("witnesses", "conditions"))
    return Description(features, labels, config["weight"], profiles, *others)


def read(folder: pathlib.Path) -> Description:
    return from_json((folder / FILE).read_text(encoding="utf-8"))
