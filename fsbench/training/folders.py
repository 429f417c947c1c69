"""A run's folder, and the cache of finished stages through which recipes share them."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path

from filelock import FileLock, Timeout

from fsbench.backbones.checkpoint import CONFIG, STAGES, WEIGHTS
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.storage import atomic, cache_dir, write_text
from fsbench.training.jobs import Job
from fsbench.training.metrics import EVENTS, METRICS
from fsbench.training.state import STATE

RUN, LOCK, HASHES = "run.json", ".lock", "hashes.json"


@contextmanager
def claim(out: Path, jobs: Sequence[Job]) -> Iterator[None]:
    """Hold `out` for this run. It must be new, empty, or hold no work but this run's own."""
    if out.exists() and not (out / RUN).exists() and any(each.name[0] != "." for each in out.iterdir()):
        raise FsbenchError(f"{out} is not empty, and is not a training run's folder. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise FsbenchError(f"Another process is training in {out}. Wait for it, or choose another --out.") from None
    try:
        run = {job.stage.name: {"method": job.run["method"], "seed": job.seed, **job.facts} for job in jobs}
        if (out / RUN).exists():
            _require_same(out, run)
        write_text(out / RUN, json.dumps(run, indent=1) + "\n")
        for half_written in out.rglob(".*.tmp"):
            half_written.unlink()
        yield
    finally:
        lock.release()


def _require_same(out: Path, run: dict[str, dict[str, object]]) -> None:
    try:
        stored = json.loads((out / RUN).read_bytes())
        before = {name: dict(facts) for name, facts in stored.items()}
    except (ValueError, AttributeError, TypeError) as error:
        raise FsbenchError(f"{out / RUN} does not describe a training run. Choose another --out.") from error
    begun = [name for name in before if any((out / STAGES / name / file).exists() for file in (STATE, CONFIG))]
    finished = (out / CONFIG).exists()
    if not run.keys() >= set(begun) or (finished and run.keys() != before.keys()):
        differences = ["its stages"]
    else:
        names = list(before) if finished else begun
        differences = [
            f"{name}'s {key}" for name in names for key in run[name] if before[name].get(key) != run[name][key]
        ]
    if differences:
        raise FsbenchError(
            f"{out} holds another run, which differs in {', '.join(differences[:3])}. Choose another --out; "
            "finished stages that the two have in common will be reused."
        )


def is_finished(folder: Path) -> bool:
    return (folder / CONFIG).exists() and (folder / WEIGHTS).exists()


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
                copy(entry / file, folder / file)
            for snapshot in sorted((file.parent for file in files if file.name == WEIGHTS), reverse=True):
                write_text(folder / snapshot / CONFIG, job.config(snapshot.name).model_dump_json(indent=1) + "\n")
            (folder / STATE).unlink(missing_ok=True)
        yield
        if not files:
            files = [file.relative_to(folder) for name in (WEIGHTS, METRICS, EVENTS) for file in folder.rglob(name)]
            for file in files:
                copy(folder / file, entry / file)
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


def copy(source: Path, target: Path) -> None:
    with atomic(target) as temporary:
        shutil.copyfile(source, temporary)
