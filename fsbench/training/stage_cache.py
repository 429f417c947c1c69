"""The cache of finished stages, through which recipes share them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

from filelock import FileLock, Timeout

from fsbench.backbones.checkpoint import CONFIG, WEIGHTS
from fsbench.progress import note
from fsbench.storage import cache_dir, copy_file, write_text
from fsbench.training.folders import LOCK, is_finished
from fsbench.training.jobs import Job
from fsbench.training.metrics import EVENTS, METRICS
from fsbench.training.state import STATE

HASHES = "hashes.json"


@contextmanager
def shared(job: Job, folder: Path) -> Iterator[None]:
    """Fill `folder` from the cache, if the stage is there. Afterwards, put the finished stage there if it was not."""
    if not job.shareable:
        yield
        return
    entry = cache_dir("stages", job.key)
    lock = FileLock(entry / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        note(f"{job.stage.name}: waiting for another run that is training the same stage.")
        lock.acquire()
    try:
        files = _intact_files(entry)
        if files and not is_finished(folder):
            for file in files:
                copy_file(entry / file, folder / file)
            for snapshot in sorted((file.parent for file in files if file.name == WEIGHTS), reverse=True):
                write_text(folder / snapshot / CONFIG, job.config(snapshot.name).model_dump_json(indent=1) + "\n")
            (folder / STATE).unlink(missing_ok=True)
        yield
        if not files:
            files = [file.relative_to(folder) for name in (WEIGHTS, METRICS, EVENTS) for file in folder.rglob(name)]
            for file in files:
                copy_file(folder / file, entry / file)
            write_text(entry / HASHES, json.dumps({file.as_posix(): _hash(entry / file) for file in files}))
    finally:
        lock.release()


def _intact_files(entry: Path) -> list[Path]:
    try:
        hashes = json.loads((entry / HASHES).read_bytes())
        return list(map(Path, hashes)) if all(_hash(entry / name) == hashes[name] for name in hashes) else []
    except (FileNotFoundError, ValueError):
        return []


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()
