"""The cached index of the chosen classes of a source: each image's id, and where its bytes are.

An index is current while the source lists the same entries and no file that it points to has changed.
"""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from fsbench.data.scan import Scanned, scan
from fsbench.data.sources.base import Group, Selection, Source, stamp
from fsbench.data.store import Store
from fsbench.episodes import ID_BYTES, Pool
from fsbench.errors import FsbenchError
from fsbench.progress import progress
from fsbench.storage import atomic, cache_dir, digest
from fsbench.text import listed

VERSION = 1
"""Of the ids and of the file's layout."""
MAX_FAULTS = 10

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Index:
    pool: Pool
    store: Store
    counts: dict[str, int]
    """Each class's images, before copies were dropped."""


def load_index(name: str, source: Source, classes: Mapping[Group, str]) -> Index:
    """Index the groups in `classes`, each as part of the class that it maps to. No other image is opened."""
    groups = sorted(classes)
    names = [classes[group] for group in groups]
    selection = source.select(groups)
    folder = cache_dir("index", digest(VERSION, name, source.location, groups, names)).absolute()
    file = folder / "index.npz"
    arrays = _read(file, selection.key)
    if arrays is None:
        with FileLock(folder / "lock"):
            arrays = _read(file, selection.key)
            if arrays is None:
                arrays = _build(name, selection, names, folder)
                if selection.key:
                    _write(file, arrays)
    meta = json.loads(arrays["meta"].tobytes())
    empty = sorted(set(names) - set(meta["counts"]))
    if empty:
        raise FsbenchError(f"{source.location} has no images of {listed(empty)}. Add some, or remove the class.")
    starts = np.concatenate([[0], np.flatnonzero(arrays["paths"] == 0) + 1])
    return Index(
        Pool(tuple(meta["counts"]), tuple(meta["sizes"]), arrays["ids"]),
        Store(arrays["extents"], arrays["paths"].tobytes(), starts, selection.header, file),
        meta["counts"],
    )


def _paths(arrays: Arrays) -> list[bytes]:
    return arrays["paths"].tobytes().split(b"\0")[:-1]


def _read(file: Path, key: str | None) -> Arrays | None:
    """The stored index, if it is whole and current."""
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.testzip():
                return None
        with np.load(file) as stored:
            if json.loads(stored["meta"].tobytes())["key"] != key:
                return None
            arrays = {name: stored[name] for name in ("meta", "ids", "extents", "paths", "stamps")}
        stamps = np.fromiter(chain.from_iterable(map(stamp, _paths(arrays))), dtype=np.int64)
    except Exception:  # a missing file, or damage, which zipfile and NumPy report in many ways
        return None
    return arrays if np.array_equal(stamps, arrays["stamps"].ravel()) else None


def _write(file: Path, arrays: Arrays) -> None:
    """Store the index, and delete the copies that earlier ones made."""
    with atomic(file) as temporary, temporary.open("wb") as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]
    used = {path for path in _paths(arrays) if path.endswith(b".pack")}
    for other in chain(file.parent.glob("*.pack"), file.parent.glob(".*.tmp")):
        if os.fsencode(other) not in used:
            other.unlink()


def _build(name: str, selection: Selection, names: Sequence[str], folder: Path) -> Arrays:
    """`names` holds the class of each selected group."""
    batches: list[Scanned] = []
    faults: list[str] = []
    files = 0
    with progress(f"Indexing {name}, in batches", len(selection.batches)) as advance:
        for batch in scan(selection, folder):
            batch.extents["file"] += files
            files += len(batch.stamps)
            batches.append(batch)
            faults += batch.faults
            if len(faults) > MAX_FAULTS:
                break
            advance(1)
    if faults:
        shown = "".join(f"\n  {fault}" for fault in faults[:MAX_FAULTS])
        more = "\n  and more" if len(faults) > MAX_FAULTS else ""
        raise FsbenchError(f"Cannot use these images of {name}. Replace or remove them:{shown}{more}")
    if not files:
        raise FsbenchError(f"{name} has no images of {listed(names)}.")

    classes, class_of_group = np.unique(np.array(names, dtype=object), return_inverse=True)
    labels = class_of_group[np.concatenate([batch.groups for batch in batches])]
    ids = np.frombuffer(b"".join(batch.ids for batch in batches), dtype=np.uint8).reshape(-1, ID_BYTES)
    pool, order = Pool.sort(classes.tolist(), labels, ids)
    counts = {each: count for each, count in zip(classes, np.bincount(labels).tolist(), strict=False) if count}
    meta = {"key": selection.key, "counts": counts, "sizes": pool.sizes}
    return {
        "meta": np.frombuffer(json.dumps(meta).encode(), dtype=np.uint8),
        "ids": pool.ids,
        "extents": np.concatenate([batch.extents for batch in batches])[order],
        "paths": np.frombuffer(b"".join(batch.paths for batch in batches), dtype=np.uint8),
        "stamps": np.concatenate([batch.stamps for batch in batches]),
    }
