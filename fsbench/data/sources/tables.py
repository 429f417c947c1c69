"""Tables of images: Parquet files, and the Arrow files that `datasets` keeps."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from fsbench.data.decode import impostor
from fsbench.data.sources.base import BATCH, SPLIT_NAMES, SPLITS, Entry, Group, Selection, class_name, row_part, stamp
from fsbench.data.sources.columns import Columns, split_column
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.storage import digest
from fsbench.text import listed


class Shard(Protocol):
    """Some rows of one part of a table. Its pieces can be read independently."""

    part: str
    name: str
    folder: Path
    """What image paths in the table are relative to."""
    key: object
    """Changes when the rows do. None if nothing can tell."""
    schema: pa.Schema
    pieces: list[tuple[int, int]]
    """Each piece's first row and its number of rows."""

    def columns(self, names: list[str]) -> pa.Table: ...

    def read(self, piece: int, names: list[str]) -> Iterator[pa.RecordBatch]: ...


def even_pieces(rows: int) -> list[tuple[int, int]]:
    return [(start, min(BATCH, rows - start)) for start in range(0, rows, BATCH)]


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        with Path(name).open("rb") as file:
            cause = impostor(file.read(256)) or f"it is damaged or cut short ({str(error).strip()})"
        raise FsbenchError(f"Cannot read the table {name}: {cause}.") from error


class FileShard:
    def __init__(self, path: Path, part: str) -> None:
        self.part, self.name, self.folder = part, str(path), path.parent
        self.key: object = (self.name, stamp(path))


class ParquetShard(FileShard):
    def __init__(self, path: Path, part: str) -> None:
        super().__init__(path, part)
        self.pieces: list[tuple[int, int]] = []
        with _readable(self.name), pq.ParquetFile(path) as file:
            self.schema = file.schema_arrow
            for piece in range(file.num_row_groups):
                start = sum(self.pieces[-1]) if self.pieces else 0
                self.pieces.append((start, file.metadata.row_group(piece).num_rows))

    def columns(self, names: list[str]) -> pa.Table:
        with _readable(self.name), pq.ParquetFile(self.name) as file:
            return file.read(names, use_threads=False)

    def read(self, piece: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        with (
            _readable(self.name),
            pq.ParquetFile(self.name, buffer_size=1 << 20, page_checksum_verification=True) as file,
        ):
            yield from file.iter_batches(BATCH, [piece], names, use_threads=False)


class ArrowShard(FileShard):
    def __init__(self, path: Path, part: str) -> None:
        super().__init__(path, part)
        table = self._table()
        self.schema, self.pieces = table.schema, even_pieces(len(table))

    def _table(self) -> pa.Table:
        with _readable(self.name), pa.memory_map(self.name) as file:
            return pa.ipc.open_stream(file).read_all()

    def columns(self, names: list[str]) -> pa.Table:
        return self._table().select(names)

    def read(self, piece: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        yield from self.columns(names).slice(*self.pieces[piece]).to_batches()


def file_shards(root: Path, files: Sequence[Path]) -> list[Shard]:
    """Each file's part is the split named in its path below `root`, as in `data/train-00000-of-00002.parquet`."""

    def split_in(name: str) -> str:
        words = re.findall(r"[a-z]+", name.lower())
        return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), "")

    def part(file: Path) -> str:
        return split_in(file.relative_to(root).as_posix())

    def configuration(file: Path) -> str:
        """The folders above the one name that tells the split. `key=value` folders are partitions of one table."""
        above = takewhile(lambda name: not split_in(name), file.relative_to(root).parts)
        return "/".join(name for name in above if "=" not in name)

    for split in SPLITS:
        if len(found := sorted({configuration(file) for file in files if part(file) == split})) > 1:
            raise FsbenchError(f"{root} has a {split} split in each of {listed(found)}. Name the folder that you mean.")
    return [(ArrowShard if file.suffix == ".arrow" else ParquetShard)(file, part(file)) for file in files]


Value = tuple[Any, ...]
"""A row's label and, if the table has such a column, its split."""


@dataclass(frozen=True)
class _Layout:
    shard: Shard
    image: str
    keys: list[str]
    """The columns that make a `Value`."""
    groups: dict[Value, Group]


class Table:
    def __init__(self, location: str, shards: Sequence[Shard], columns: Columns) -> None:
        self.location = location
        self._layouts = [_layout(shard, columns) for shard in shards]
        if {group.part for layout in self._layouts for group in layout.groups.values()} == {"train"}:
            # `datasets` calls the rows of an undivided table `train`.
            for layout in self._layouts:
                layout.groups.update({value: group._replace(part="") for value, group in layout.groups.items()})
        self.groups = sorted({group for layout in self._layouts for group in layout.groups.values()})

    def select(self, groups: Sequence[Group]) -> Selection:
        places = {group: place for place, group in enumerate(groups)}
        batches, keys = [], []
        for layout in self._layouts:
            wanted = {value: places[group] for value, group in layout.groups.items() if group in places}
            if wanted:
                shard = layout.shard
                batches += [
                    partial(_entries, shard, piece, layout.image, layout.keys, wanted)
                    for piece in range(len(shard.pieces))
                ]
                keys.append((shard.key, layout.image, layout.keys))
        return Selection(digest(keys) if all(key for key, *_ in keys) else None, batches)


def _layout(shard: Shard, columns: Columns) -> _Layout:
    schema = shard.schema
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    features = {name: each for name, each in features.items() if isinstance(each, dict) and name in schema.names}
    class_names = {
        name: _distinct(each["names"]) for name, each in features.items() if each.get("_type") == "ClassLabel"
    }
    images = [name for name, each in features.items() if each.get("_type") == "Image"]
    images = images or [field.name for field in schema if _holds_bytes(field.type)]
    image = columns.find("image", shard.name, schema.names, images)
    split = split_column(schema.names)
    label = columns.find("label", shard.name, schema.names, [name for name in class_names if name != split])
    kind = schema.field(image).type
    if not (_holds_bytes(kind) or "string" in str(kind)) or pa.types.is_list(kind):
        raise FsbenchError(f"Column {image!r} of {shard.name} holds {kind}, not image files or their paths.")
    if pa.types.is_nested(schema.field(label).type):
        raise FsbenchError(f"Column {label!r} of {shard.name} holds several values a row. An image needs one label.")

    def name(column: str, value: Any) -> str:
        if value is None or value != value:
            return ""
        if column in class_names:
            return class_names[column][value] if 0 <= value < len(class_names[column]) else ""
        return class_name(int(value) if isinstance(value, float) and value.is_integer() else value)

    keys = [label, split] if split else [label]
    table = shard.columns(keys)
    values = set(_values(table, keys)) if split else {(value,) for value in table[label].unique().to_pylist()}
    groups = {
        value: Group(
            row_part(name(split, value[1]), f"A row of {shard.name}") if split else shard.part,
            name(label, value[0]),
            value[0] if isinstance(value[0], int) else -1,
        )
        for value in values
    }
    labelled_parts = {group.part for group in groups.values() if group.label}
    if any(not group.label and group.part in labelled_parts for group in groups.values()):
        row = next(row for row, value in enumerate(table[label].to_pylist()) if not name(label, value))
        raise FsbenchError(f"Row {row} of {shard.name} has no label. Label it or remove it.")
    if not all(group.label for group in groups.values()):
        note(f"Not using the unlabelled split in {shard.name}.")
    return _Layout(shard, image, keys, {value: group for value, group in groups.items() if group.label})


def _distinct(labels: Sequence[str]) -> list[str]:
    """Classes that share a name, as ImageNet's two called `crane` do, are told apart by their numbers."""
    names = list(map(class_name, labels))
    uses = Counter(names)
    return [f"{name} ({number})" if uses[name] > 1 else name for number, name in enumerate(names)]


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _values(rows: pa.Table | pa.RecordBatch, keys: list[str]) -> Iterator[Value]:
    return zip(*(rows[key].to_pylist() for key in keys), strict=True)


def _entries(shard: Shard, piece: int, image: str, keys: list[str], wanted: Mapping[Value, int]) -> Iterator[Entry]:
    if not any(value in wanted for rows in shard.read(piece, keys) for value in _values(rows, keys)):
        return
    start = shard.pieces[piece][0]
    for rows in shard.read(piece, [image, *keys]):
        cells = rows[image]
        for place, value in enumerate(_values(rows, keys)):
            if value not in wanted:
                continue
            cell = cells[place].as_py()
            if not isinstance(cell, dict):
                cell = {"path" if isinstance(cell, str) else "bytes": cell}
            data, path = cell.get("bytes"), cell.get("path")
            name = f"{shard.name}, row {start + place}" + (f", {path}" if path else "")
            if data is None and path:
                yield Entry(wanted[value], name, str(shard.folder / path.replace("\\", "/")))
            else:
                yield Entry(wanted[value], name, data=data or b"")
        start += len(rows)
