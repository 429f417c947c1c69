"""Telling which form a path holds."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fsbench.data.sources.base import SPLIT_NAMES, Source
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.csvlist import read_lists
from fsbench.data.sources.folders import class_folders, split_folders
from fsbench.data.sources.records import SPEC, Records
from fsbench.errors import FsbenchError
from fsbench.progress import note

LISTS = (".csv", ".tsv", ".txt")
GLANCE = 32
"""A folder with no table among this many of its entries is not searched further."""


def open_path(path: Path, columns: Columns) -> Source:
    if not path.is_dir():
        if path.suffix.lower() in LISTS:
            return read_lists(path, {path: ""}, columns)
        if path.suffix.lower() == ".parquet":
            return _table(path, [path], columns)
        if path.name == SPEC:
            return Records(path.parent)
        raise FsbenchError(f"{path} is not a folder, a CSV file or a Parquet file. If it is an archive, unpack it.")
    if (path / SPEC).exists():
        return Records(path)
    if any(path.glob("*.tfrecords")):
        raise FsbenchError(f"{path} has record files, but not the {SPEC} that names their classes. Copy it there.")
    if tables := sorted(_tables(path, depth=2, most=None)):
        return _table(path, tables, columns)
    lists = {
        file: SPLIT_NAMES[file.stem.lower()]
        for file in sorted(path.iterdir())
        if file.suffix.lower() == ".csv" and file.stem.lower() in SPLIT_NAMES
    }
    if lists and not split_folders(path):
        note(f"Reading the images listed in {', '.join(file.name for file in lists)}.")
        return read_lists(path, lists, columns)
    return class_folders(path)


def _tables(folder: Path, depth: int, most: int | None = GLANCE) -> Iterator[Path]:
    """Parquet files, and the Arrow files of `save_to_disk`, without listing every image of a tree of class folders."""

    def is_table(name: str) -> bool:
        return name.lower().endswith(".parquet") or (name.startswith("data-") and name.endswith(".arrow"))

    with os.scandir(folder) as found:
        visible = (entry for entry in found if not entry.name.startswith((".", "__MACOSX")))
        entries = list(islice(visible, most))
        if any(is_table(entry.name) for entry in entries):
            entries += visible
    for entry in entries:
        if is_table(entry.name) and not entry.is_dir():
            yield Path(entry)
        elif depth and (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):  # a link may be a loop
            yield from _tables(Path(entry), depth - 1)


def _table(root: Path, files: list[Path], columns: Columns) -> Source:
    from fsbench.data.sources.tables import Table, file_shards

    return Table(str(root), file_shards(root, files), columns)
