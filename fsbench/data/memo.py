"""Small cached answers that are slow to get."""

import json
from collections.abc import Callable
from typing import Any

from fsbench.storage import cache_dir, digest, write_text


def remembered(key: object, make: Callable[[], Any], current: Callable[[Any], bool] = lambda _: True) -> Any:
    """The JSON value stored under `key`, made afresh if it is missing, damaged or no longer `current`."""
    file = cache_dir("listings") / f"{digest(key)}.txt"
    try:
        checksum, text = file.read_text(encoding="utf-8").split("\n")
        if checksum == digest(text) and current(value := json.loads(text)):
            return value
    except (OSError, ValueError):
        pass
    text = json.dumps(make())
    write_text(file, f"{digest(text)}\n{text}")
    return json.loads(text)
