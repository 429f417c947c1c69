"""CSV files that list a path and a label for each image, and maybe a split."""

import csv
import io
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from fsbench.data.decode import impostor
from fsbench.data.sources.base import FileList, Group, class_name, row_part
from fsbench.data.sources.columns import Columns, split_column
from fsbench.errors import FsbenchError
from fsbench.text import listed

DELIMITERS = ",;\t|"


def read_lists(location: Path, lists: Mapping[Path, str], columns: Columns) -> FileList:
    """`lists` maps each CSV file to the part that it lists."""
    files: dict[Group, list[str]] = {}
    for path, part in lists.items():
        for group, file in _images(path, part, columns):
            files.setdefault(group, []).append(file)
    labels = {group.label for group in files if len(group.label) > 1}  # `A` and `a` can be two classes
    spellings = Counter(label.casefold() for label in labels)
    if alike := sorted(label for label in labels if spellings[label.casefold()] > 1):
        raise FsbenchError(
            f"The labels {listed(alike)} in {location} differ only in case. Spell each class one way, "
            "or give different classes different names."
        )
    return FileList(str(location), files)


def _images(path: Path, part: str, columns: Columns) -> Iterator[tuple[Group, str]]:
    rows = _rows(path)
    header = next((cells for _, cells in rows if sum(map(bool, cells)) > 1), None)  # a title has one cell
    if header is None:
        raise FsbenchError(f"{path} has no header with a path and a label column, such as `path,label`.")
    image_at, label_at = (header.index(columns.find(role, str(path), header)) for role in ("image", "label"))
    split = split_column(header)
    folder = str(path.parent)
    for line, cells in rows:
        if cells == header:  # files were joined
            continue
        if any(cells[len(header) :]):
            raise FsbenchError(f"Line {line} of {path} has more cells than the header. Quote values that hold commas.")
        cells += [""] * len(header)
        written, label = cells[image_at], class_name(cells[label_at])
        if not written or not label:
            raise FsbenchError(f"Line {line} of {path} has no {'label' if written else 'path'}. Add it or remove it.")
        file = _locate(folder, written, label, path.stem)
        if file is None:
            raise FsbenchError(
                f"Line {line} of {path}: cannot find {written}. Paths are relative to the CSV file's folder, "
                "or to `images` in it."
            )
        yield Group(row_part(cells[header.index(split)], f"Line {line} of {path}") if split else part, label), file


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is not blank."""
    data = path.read_bytes()
    if cause := impostor(data):
        raise FsbenchError(f"Cannot read the list {path}: {cause}.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FsbenchError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error

    def divided(delimiter: str) -> int:
        return sum(delimiter in line for line in islice(io.StringIO(text[:100_000], newline=""), 100))

    # Unless the reader is strict, a quote that is left open swallows the rows after it.
    delimiter, line = max(DELIMITERS, key=divided), 1
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise FsbenchError(
            f"Line {line} of {path} is not valid CSV ({error}). A cell that starts with a quote must end with one."
        ) from error


def _locate(folder: str, written: str, label: str, list_name: str) -> str | None:
    """miniImageNet's lists give bare file names, which people keep in `images` or in a folder for each class."""
    written = written.replace("\\", "/")
    for inner in ("", "images", label, f"images/{label}", list_name):
        below = os.path.join(inner, written)  # noqa: PTH118 (pathlib costs seconds a million rows)
        for spelling in (below, unicodedata.normalize("NFC", below), unicodedata.normalize("NFD", below)):
            if os.path.isfile(file := os.path.join(folder, spelling)):  # noqa: PTH113, PTH118
                return file
    return None
