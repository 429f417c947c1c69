"""Features on disk: one folder for each way of making them, holding shards that are named by their own hash."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.storage import atomic, cache_dir

DEFAULT_GB = 20.0


class FeatureCache:
    """Shards never change, so concurrent runs need no lock. A failure to write costs only time."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.writable = True
        try:
            self.cap = float(os.environ.get("FSBENCH_CACHE_GB") or DEFAULT_GB) * 2**30
        except ValueError as error:
            raise FsbenchError("FSBENCH_CACHE_GB must be a plain number, such as 20.") from error

    def read(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each shard's image ids [n, ID_BYTES] and features [n, ...]. Damaged shards are deleted."""
        with suppress(OSError):
            folder = cache_dir("features") / self.key
            for file in sorted(folder.glob("*.safetensors")):
                with suppress(OSError):
                    content = file.read_bytes()
                    if _name(content) == file.name:
                        shard = load(content)
                        yield shard["ids"], shard["features"]
                    else:
                        file.unlink()
            os.utime(folder)

    def write(self, ids: Tensor, features: Tensor) -> None:
        if not self.writable:
            return
        content = save({"ids": ids.contiguous(), "features": features.cpu().contiguous()})
        try:
            folder = cache_dir("features", self.key)
            self.writable = _make_room(folder, len(content), self.cap)
            if self.writable:
                with atomic(folder / _name(content)) as file:
                    file.write_bytes(content)
        except OSError as error:
            note(f"Features are not being cached ({error}). FSBENCH_CACHE moves the cache.")
            self.writable = False


def _name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32] + ".safetensors"


def _make_room(keep: Path, needed: int, cap: float) -> bool:
    """Delete the least recently used folders until `needed` more bytes fit under the cap."""
    folders = []
    for folder in keep.parent.iterdir():
        with suppress(OSError):  # another run may be deleting it
            folders.append((folder.stat().st_mtime, sum(file.stat().st_size for file in folder.iterdir()), folder))
    free = cap - sum(size for _, size, _ in folders)
    for _, size, folder in sorted(folders):
        if free < needed and folder != keep:
            shutil.rmtree(folder, ignore_errors=True)
            free += size
    return free >= needed
