"""Recording what a trusted copy of a named data set measures, so that other copies can be checked against it."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomli_w

from fsbench.data.benchmark import COMMON_EPISODES, benchmarks
from fsbench.data.catalog import DATASETS
from fsbench.data.declaration import packaged
from fsbench.data.imageset import ImageSet
from fsbench.data.load import load_copy
from fsbench.data.named import find_copy
from fsbench.data.sources.columns import Columns
from fsbench.episodes import Sampler, episode_hash, parse_protocol
from fsbench.errors import FsbenchError, unknown
from fsbench.storage import shipped, write_text

PINS = Path(str(files("fsbench.data") / "pins.toml"))
BENCHMARKS = shipped("benchmarks")


def pin_dataset(name: str, splits: Sequence[str] = (), data_dir: Path | None = None) -> list[Path]:
    """Write the fingerprints, the Hub commit and the benchmarks' episode hashes. Returns the files written."""
    if name not in DATASETS:
        raise unknown("data set", name, DATASETS)
    declared = DATASETS[name]
    copy = find_copy(declared, data_dir, Columns())
    known = [split for split, classes in declared.classes.items() if classes]
    if wrong := [split for split in splits if split not in known]:
        raise unknown(f"split of {name}", wrong[0], known)
    loaded = [load_copy(copy, split) for split in splits or known]
    for data in loaded:
        if data.differences:
            raise FsbenchError(
                f"The {data.split} split of this copy is {data.status}, so nothing was pinned. "
                f"To replace a wrong pin, first delete it from {PINS}."
            )
    with _editing(PINS) as pins:
        for data in loaded:
            variants = pins.setdefault("fingerprints", {}).setdefault(name, {})
            variants.setdefault(data.status, {})[data.split] = data.pool.fingerprint
        if commit := getattr(copy.source, "commit", None):
            pins.setdefault("revisions", {})[declared.origin.hub] = commit
    packaged.cache_clear()
    tests = [data for data in loaded if (data.split, data.status) == ("test", "complete")]
    return [PINS, *(file for data in tests for file in _pin_episodes(data))]


def _pin_episodes(data: ImageSet) -> Iterator[Path]:
    for benchmark in benchmarks().values():
        if data.name in benchmark.datasets:
            counts = sorted({COMMON_EPISODES, benchmark.episodes})
            with _editing(file := BENCHMARKS / f"{benchmark.name}.toml") as table:
                hashes = table.setdefault("hashes", {}).setdefault(data.name, {})
                for protocol in benchmark.protocols:
                    episodes = Sampler(data.pool, parse_protocol(protocol), benchmark.seed).episodes(counts[-1])
                    hashes[protocol] = {str(count): episode_hash(data.pool, episodes[:count]) for count in counts}
            yield file


@contextmanager
def _editing(file: Path) -> Iterator[dict[str, Any]]:
    text = file.read_text(encoding="utf-8")
    table = tomllib.loads(text)
    yield table
    comments = "".join(line for line in text.splitlines(keepends=True) if line.startswith("#"))
    write_text(file, comments + tomli_w.dumps(table))
