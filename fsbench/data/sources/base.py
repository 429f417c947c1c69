"""What every source offers: its classes without opening an image, and then the images of the chosen ones."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from fsbench.data.decode import Box
from fsbench.errors import FsbenchError
from fsbench.storage import digest

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
BATCH = 512
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


class Group(NamedTuple):
    """The images of one class in one part of a source."""

    part: str
    """The source's own split, which may divide images and not classes. Empty if it has none."""
    label: str
    number: int = -1
    """The label's integer value in a table."""


class Entry(NamedTuple):
    """One image. Without `data` it is the whole of `file`. Without `file` it is copied into the cache."""

    group: int
    """A position among the selected groups."""
    name: str
    """For messages. Ends with the image's file name, where it has one."""
    file: str | None = None
    offset: int = 0
    data: bytes | None = None
    box: Box | None = None


Batch = Callable[[], Iterable[Entry]]


@dataclass(frozen=True)
class Selection:
    key: str | None
    """Changes whenever the entries could; the index itself watches the files that they point to. None for objects
    in memory, which have no safe key."""
    batches: Sequence[Batch]
    header: bytes = b""
    """Put before each image's bytes, to make bare bitmaps a format that Pillow reads."""


class Source(Protocol):
    @property
    def location(self) -> str: ...

    @property
    def groups(self) -> Sequence[Group]: ...

    def select(self, groups: Sequence[Group]) -> Selection: ...


@dataclass(frozen=True)
class FileList:
    """A source that knows each group's files, and maybe a box in each."""

    location: str
    files: Mapping[Group, Sequence[str]]
    boxes: Mapping[Group, Sequence[Box]] | None = None

    @property
    def groups(self) -> list[Group]:
        return list(self.files)

    def select(self, groups: Sequence[Group]) -> Selection:
        boxes = [self.boxes[group] for group in groups] if self.boxes else None
        return select_files([self.files[group] for group in groups], boxes)


def select_files(files: Sequence[Sequence[str]], boxes: Sequence[Sequence[Box]] | None = None) -> Selection:
    """The selection of each group's `files`."""
    batches = [
        partial(_file_entries, group, paths[at : at + BATCH], boxes[group][at : at + BATCH] if boxes else None)
        for group, paths in enumerate(files)
        for at in range(0, len(paths), BATCH)
    ]
    return Selection(digest([digest(batch.args) for batch in batches]), batches)


def _file_entries(group: int, paths: Sequence[str], boxes: Sequence[Box] | None) -> Iterator[Entry]:
    for place, path in enumerate(paths):
        yield Entry(group, path, path, box=boxes[place] if boxes else None)


def stamp(path: str | bytes | os.PathLike[str]) -> tuple[int, int, int]:
    """Changes when the file does, even if its size and modification time are put back."""
    status = os.stat(path)  # noqa: PTH116 (pathlib costs seconds a million files)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def class_name(label: object) -> str:
    """One spelling for a label, however it was stored: macOS decomposes accents, and tables hide odd spaces."""
    return " ".join(unicodedata.normalize("NFC", str(label)).translate(_INVISIBLE).split())


def part_name(name: str) -> str:
    return SPLIT_NAMES.get(name.strip().lower(), name.strip())


def row_part(value: str, where: str) -> str:
    """A value of a split column. Any other than the three splits is likely a slip, and would lose the row."""
    if (part := part_name(value)) not in SPLITS:
        raise FsbenchError(f"{where} has the split {value!r}. Make it train, val or test, or remove the row.")
    return part
