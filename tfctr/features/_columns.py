from typing import Any


def read_raw(block: Any, feature: Any) -> Any:
    return feature.read(block)
