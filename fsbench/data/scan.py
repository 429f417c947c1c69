"""Reading, checking and hashing images, on every core when that pays."""

import hashlib
import os
import time
import uuid
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from fsbench.data.decode import image_id
from fsbench.data.sources.base import Batch, Selection, stamp
from fsbench.data.store import EXTENT, NO_BOX

SERIAL_SECONDS = 3.0
"""Work shorter than this is not worth starting processes for."""
MAX_WORKERS = 32
"""Each worker holds a few of the files that a process may open."""


@dataclass(frozen=True)
class Scanned:
    """One batch's images. The extents' file numbers count within the batch."""

    groups: NDArray[np.int32]
    ids: bytes
    extents: NDArray[np.void]
    paths: bytes
    stamps: NDArray[np.int64]
    """[files, 3]"""
    faults: list[str]


def scan(selection: Selection, packs: Path) -> Iterator[Scanned]:
    """Each batch in turn. Images that cannot be read in place are copied into files in the folder `packs`."""
    jobs = [partial(_scan_batch, each, selection.header, packs, place) for place, each in enumerate(selection.batches)]
    started = time.monotonic()
    for done, job in enumerate(jobs, 1):
        yield job()
        spent, rest = time.monotonic() - started, len(jobs) - done
        if selection.key and rest > 1 and spent > SERIAL_SECONDS / 4 and spent / done * rest > SERIAL_SECONDS:
            yield from _in_parallel(jobs[done:])
            return


def _in_parallel(jobs: Sequence[Callable[[], Scanned]]) -> Iterator[Scanned]:
    from joblib import Parallel, cpu_count, delayed, parallel_config

    # loky starts fresh interpreters, and does not import the user's script in them.
    with parallel_config("loky", n_jobs=min(cpu_count(), MAX_WORKERS)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="joblib")  # about the batches left over after a refusal
        yield from Parallel(return_as="generator")(delayed(job)() for job in jobs)


@contextmanager
def _strict_pillow() -> Iterator[None]:
    """Training scripts often tell Pillow to accept truncated images. Indexing must not."""
    lenient, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = lenient


def _scan_batch(batch: Batch, header: bytes, packs: Path, place: int) -> Scanned:
    groups, ids, extents, faults = [], [], [], []
    numbers: dict[str | None, int] = {}  # None is the pack
    stamps: dict[str | None, tuple[int, int, int]] = {}
    draft, pack, packed = packs / f".{uuid.uuid4().hex}.tmp", None, hashlib.sha256()
    with _strict_pillow(), ExitStack() as stack:
        for group, name, file, offset, data, box in batch():
            try:
                if file and file not in stamps:
                    stamps[file] = stamp(file)
                if data is None:
                    data = Path(str(file)).read_bytes()
                ids.append(image_id(header + data, box))
            except Exception as error:  # Pillow's decoders raise many kinds
                faults.append(f"{name}: {getattr(error, 'strerror', None) or error}")
                continue
            if file is None:
                pack = pack or stack.enter_context(draft.open("wb"))
                offset = pack.tell()
                pack.write(data)
                packed.update(data)
            groups.append(group)
            extents.append((numbers.setdefault(file, len(numbers)), offset, len(data), zlib.crc32(data), box or NO_BOX))
    pack_file = packs / f"{place}-{packed.hexdigest()[:32]}.pack"
    if pack:
        stamps[None] = stamp(draft.replace(pack_file))
    return Scanned(
        np.array(groups, dtype=np.int32),
        b"".join(ids),
        np.array(extents, dtype=EXTENT),
        b"".join(os.fsencode(file or pack_file) + b"\0" for file in numbers),
        np.array([stamps[file] for file in numbers], dtype=np.int64).reshape(-1, 3),
        faults,
    )
