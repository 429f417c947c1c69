"""Data sets that are Python objects. They have no safe key, so they are indexed at every load."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from PIL import Image

from fsbench.data.decode import encode
from fsbench.data.sources.base import BATCH, Entry, FileList, Group, Selection, Source, class_name, part_name
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.tables import Table, even_pieces
from fsbench.errors import FsbenchError


def open_object(data: Any, columns: Columns) -> tuple[str, Source]:
    """The name and the source of a `datasets.Dataset`, a `DatasetDict` or a torchvision data set."""
    parts = data if isinstance(data, Mapping) else {"": data}
    if parts and all(hasattr(rows, "cache_files") for rows in parts.values()):
        name = next(iter(parts.values())).info.dataset_name or "dataset"
        return name, Table(name, [DatasetShard(rows, part_name(str(part))) for part, rows in parts.items()], columns)
    if isinstance(data, Mapping) or not (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        raise FsbenchError(
            f"Cannot read images from a {type(data).__name__}. Pass a name, a path, a datasets.Dataset or DatasetDict "
            "(not a streaming one), or a torchvision data set."
        )
    return _open_pairs(data)


class DatasetShard:
    key: object = None

    def __init__(self, rows: Any, part: str) -> None:
        self.part, self.name, self.folder = part, f"the {part} data set".replace("  ", " "), Path.cwd()
        self.schema, self.pieces = rows.features.arrow_schema, even_pieces(len(rows))
        self._rows = rows

    def columns(self, names: list[str]) -> pa.Table:
        return self._rows.with_format("arrow", columns=names)[:]

    def read(self, piece: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        start, count = self.pieces[piece]
        yield from self._rows.with_format("arrow", columns=names)[start : start + count].to_batches()


def _open_pairs(data: Any) -> tuple[str, Source]:
    """`data[i]` is a PIL image and its label."""
    rows = list(range(len(data)))
    while hasattr(data, "indices") and hasattr(data, "dataset"):  # a Subset
        data, rows = data.dataset, [int(data.indices[row]) for row in rows]
    name = type(data).__name__
    if getattr(data, "transform", None) or getattr(data, "target_transform", None):
        raise FsbenchError(f"Build the {name} without a transform: fsbench's pipeline resizes and normalises.")
    names = getattr(data, "classes", None)
    stored = next((getattr(data, each) for each in ("targets", "_labels", "labels") if hasattr(data, each)), None)
    # A pandas Series or a dict is looked up by key, which need not be the item's position.
    known = stored is not None and not hasattr(stored, "keys") and len(stored) == len(data)
    by_label: dict[Any, list[int]] = {}
    for row in rows:
        label = stored[row] if known else _pair(data, row)[1]  # type: ignore[index]
        label = label.tolist() if hasattr(label, "tolist") else label
        if not isinstance(label, int | str) or (names and isinstance(label, int) and not 0 <= label < len(names)):
            raise FsbenchError(f"Item {row} of the {name} has the label {label!r}. An image needs one class.")
        by_label.setdefault(label, []).append(row)
    groups: dict[Group, list[int]] = {}
    for label, members in by_label.items():
        group = Group("", class_name(names[label] if names and isinstance(label, int) else label))
        if group in groups:
            raise FsbenchError(f"Two classes of the {name} are both called {group.label!r}. Rename one in `classes`.")
        groups[group] = members
    if hasattr(data, "imgs") and hasattr(data, "samples"):  # an ImageFolder, whose files keep their own ids
        root = Path(data.root).absolute()
        paths = {group: [str(Path(data.samples[row][0]).absolute()) for row in each] for group, each in groups.items()}
        return root.name, FileList(str(root), paths)
    return name, Pairs(name, data, groups)


class Pairs:
    def __init__(self, name: str, data: Any, rows: Mapping[Group, list[int]]) -> None:
        self.location, self.groups, self._data, self._rows = name, list(rows), data, rows

    def select(self, groups: Sequence[Group]) -> Selection:
        rows = [(place, row) for place, group in enumerate(groups) for row in self._rows[group]]
        return Selection(None, [partial(self._entries, rows[at : at + BATCH]) for at in range(0, len(rows), BATCH)])

    def _entries(self, rows: list[tuple[int, int]]) -> Iterator[Entry]:
        for group, row in rows:
            name = f"item {row} of the {self.location}"
            try:
                yield Entry(group, name, data=encode(_pair(self._data, row)[0]))
            except (OSError, ValueError) as error:
                raise FsbenchError(f"Cannot use {name}: {error}") from error


def _pair(data: Any, row: int) -> Sequence[Any]:
    item = data[row]
    if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], Image.Image)):
        raise FsbenchError(
            f"Item {row} of the {type(data).__name__} is not a pair of a PIL image and a label. "
            "Leave out any transform: fsbench's pipeline resizes and normalises."
        )
    return item
