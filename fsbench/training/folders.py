"""A training run's folder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fsbench.backbones.checkpoint import CONFIG, STAGES, WEIGHTS
from fsbench.errors import FsbenchError
from fsbench.storage import write_text
from fsbench.training.jobs import Job
from fsbench.training.state import STATE

RUN, LOCK = "run.json", ".lock"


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
