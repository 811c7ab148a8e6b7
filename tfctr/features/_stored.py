"""The stored form of a spec: its identity, and the migration of older formats."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfctr.features._declaration import compared_fields, to_json
from tfctr.features.kinds._field import Field

FORMAT = 2

# Saved functional models hold their spec's identity, so these keep their place in it. Any other
# option counts only where it is set, which lets the same rows give the same spec in any release.
_FIRST_OPTIONS = """
    kind name min_count max_values hash_buckets share max_length separator pooling weighted buckets
    continuous scale decimals parts format size
"""
_FIRST_STATE = {"vocabulary": (), "additions": (), "boundaries": (), "center": 0.0, "spread": 1.0}


def identity(fields: Sequence[Field]) -> str:
    """Differs between specs that encode any row differently. It is worked out once, and stored."""
    first = _FIRST_OPTIONS.split()

    def options(feature: Any) -> dict[str, Any]:
        later = {f.name: f.default for f in dataclasses.fields(feature) if f.name not in first}
        return {k: v for k, v in feature.get_config().items() if k not in later or v != later[k]}

    return _digest((options(f.feature), compared_fields(f.statistics)) for f in fields)


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    """Brings the JSON of any released format up to date."""
    if config["version"] == 1:
        config = _from_format_1(config)
    if config["version"] != FORMAT:
        raise ValueError(
            f"This spec has format {config['version']}, and this tfctr reads up to format "
            f"{FORMAT}. Upgrade tfctr."
        )
    return config


def _from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    """It had one label, no identity, and one record of statistics for all kinds of feature."""
    label, features, old = config["label"], config["features"], config["adapted"]
    text = "occurrences", "unseen", "vocabulary", "additions"
    own = {"Categorical": text, "MultiValued": text, "Numeric": ("boundaries", "center", "spread")}

    def state(feature: Mapping[str, Any], *names: str) -> dict[str, Any]:
        return {name: old["statistics"][feature["name"]][name] for name in names}

    def typed(feature: Mapping[str, Any]) -> dict[str, Any]:
        kept = state(feature, "missing", "distinct", *own.get(feature["kind"], ()))
        if "unseen" in kept:  # Later rows have up to about twice the training rows' share.
            kept["novelty"] = min(2 * kept["unseen"] / max(kept["occurrences"], 1), 1.0)
        return kept

    adapted = old and {
        "identity": _digest(
            (f, state(f, *_FIRST_STATE)) for f in features for _ in f.get("parts", [0])
        ),
        "rows": old["rows"],
        "left_out": old["left_out"],
        "labels": {label: old["label"]} if label else {},
        "states": {f["name"]: typed(f) for f in features},
        "histograms": {},
        "witnesses": [],
    }
    # It knew no brackets around lists, and may have learnt them as parts of items.
    lists = [{**f, "brackets": False} if "separator" in f else f for f in features]
    labels = [label] if label else []
    return {**config, "version": 2, "labels": labels, "features": lists, "adapted": adapted}


def _digest(fields: Iterable[tuple[Mapping[str, Any], Mapping[str, Any]]]) -> str:
    digest = hashlib.blake2b(digest_size=6)
    for options, state in fields:
        digest.update(to_json([options, list({**_FIRST_STATE, **state}.values())]).encode())
    return digest.hexdigest()
