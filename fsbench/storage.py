"""Where fsbench keeps things, and how it writes them without ever leaving half a file."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import platformdirs


def cache_dir(*parts: str) -> Path:
    """A folder of the cache, which `FSBENCH_CACHE` moves. Everything in it can be rebuilt."""
    folder = Path(os.environ.get("FSBENCH_CACHE") or platformdirs.user_cache_dir("fsbench"), *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def shipped(*parts: str) -> Path:
    """A place in `leaderboards/`, as installed."""
    return Path(str(files("fsbench_leaderboards")), *parts).resolve()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary file name; the file takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # or a machine that loses power could keep the new name without its content
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as temporary:
        shutil.copyfile(source, temporary)


def remembered(key: object, make: Callable[[], Any], current: Callable[[Any], bool] = lambda _: True) -> Any:
    """A small JSON value that is slow to get, made afresh if it is not cached, is damaged or is no longer `current`."""
    name = f"{digest(key)}.txt"
    with suppress(OSError, ValueError):
        checksum, text = (cache_dir("answers") / name).read_text(encoding="utf-8").split("\n")
        if checksum == digest(text) and current(value := json.loads(text)):
            return value
    text = json.dumps(make())
    with suppress(OSError):  # it costs only time
        write_text(cache_dir("answers") / name, f"{digest(text)}\n{text}")
    return json.loads(text)


def digest(*parts: object) -> str:
    """A short, stable hash of JSON-serialisable values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def slug(name: str) -> str:
    """`name` made safe as part of a file name. Different names can share a slug."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:48] or "unnamed"
