"""`load_dataset`: from anything that names images to one class split of them."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fsbench.data.catalog import DATASETS
from fsbench.data.imageset import ImageSet
from fsbench.data.index import Index, load_index
from fsbench.data.named import Copy, find_copy
from fsbench.data.sources.base import SPLITS, Group, Source, part_name
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.detect import open_path
from fsbench.data.sources.records import Records
from fsbench.data.splits import listed_classes, own_split, read_class_split
from fsbench.errors import FsbenchError, unknown
from fsbench.hub import SCHEME, HubPath
from fsbench.progress import note
from fsbench.text import listed


def load_dataset(
    source: object,
    split: str = "test",
    *,
    data_dir: Path | None = None,
    class_split: Path | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
) -> ImageSet:
    """The images of one split's classes, checked and indexed. No image of another split's classes is opened.

    `source` is a data set's name; a path to class folders, a CSV file, Parquet or Meta-Dataset records;
    `hf://OWNER/REPO[@REV]`; a `datasets.Dataset` or `DatasetDict`; a torchvision data set; or an `ImageSet`, which is
    returned as it is. `class_split` is a JSON file of class lists that replaces the source's own splits.
    """
    if isinstance(source, ImageSet):
        if class_split:
            raise FsbenchError(f"{source.name} is loaded already. Give the class split when you load it.")
        return source
    if part_name(split) not in SPLITS:
        raise unknown("split", split, SPLITS)
    split = part_name(split)
    name, opened = open_source(source, data_dir, Columns(image_column, label_column))
    if class_split:
        return _load_listed(name, opened, split, Path(class_split).expanduser())
    if isinstance(opened, Copy):
        return load_copy(opened, split)
    groups, shared = own_split(opened, split)
    images, _ = _load(name, split, opened, {group: group.label for group in groups})
    return replace(images, shared_classes=shared)


def novel_classes(
    source: object,
    *,
    data_dir: Path | None = None,
    class_split: Path | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
) -> set[str]:
    """The names of the test classes of what `load_dataset` would load. No image is opened."""
    if isinstance(source, ImageSet):
        return set(source.pool.classes if source.split == "test" else source.shared_classes)
    if class_split:
        return read_class_split(Path(class_split).expanduser()).get("test", set())
    if isinstance(source, str) and source in DATASETS:
        return set(DATASETS[source].classes["test"])
    _, opened = open_source(source, data_dir, Columns(image_column, label_column))
    if isinstance(opened, Copy):
        return set(opened.declared.classes["test"])
    undivided = all(not group.part for group in opened.groups)
    return {group.label for group in opened.groups if undivided or group.part == "test"}


def open_source(source: object, data_dir: Path | None, columns: Columns) -> tuple[str, Source | Copy]:
    """The name for results, and the source. That of a named data set comes as a `Copy`."""
    if not isinstance(source, str | os.PathLike):
        from fsbench.data.sources.objects import open_object

        return open_object(source, columns)
    if isinstance(source, str) and source in DATASETS:
        if Path(source).is_dir():
            note(f"{source} is the named data set. For the folder of that name here, write ./{source}")
        return source, find_copy(DATASETS[source], data_dir, columns)
    if isinstance(source, str) and source.startswith(SCHEME):
        from fsbench.data.sources.hubdata import HubTable

        address = HubPath.parse(re.sub(rf"^{SCHEME}datasets/(?=[^/]+/[^/])", SCHEME, source))
        return str(address).removeprefix(SCHEME), HubTable(address, columns)
    path = Path(source).expanduser().absolute()
    if not str(source) or not path.exists():
        hint = f"There is no such file or folder either. For a data set on the Hub, write {SCHEME}OWNER/REPO."
        raise unknown("data set", str(source), DATASETS, hint)
    opened = open_path(path, columns)
    if isinstance(opened, Records) and opened.name in DATASETS:
        return opened.name, Copy(DATASETS[opened.name], opened)
    return path.stem if path.is_file() else Path(os.path.normpath(path)).name, opened


def load_copy(copy: Copy, split: str) -> ImageSet:
    declared = copy.declared
    expected = declared.counts[split]
    if not expected:
        others = [each for each in SPLITS if declared.counts[each]]
        raise FsbenchError(f"{declared.name} has no {split} classes, only {' and '.join(others)} classes.")
    classes = {group: name for group, name in copy.classes().items() if name in expected}
    if not classes:
        raise FsbenchError(
            f"{copy.source.location} has none of the {split} classes of {declared.name}, such as "
            f"{listed(expected, 3)}. It has {listed(sorted({group.label for group in copy.source.groups}), 3)}. "
            "See docs/datasets.md for the layout."
        )
    images, index = _load(declared.name, split, copy.images, classes)
    status, differences = copy.judge(split, index)
    if differences:
        note(f"This copy of {declared.name} is {status}, and its results are marked so: {'; '.join(differences)}.")
    pool = replace(images.pool, hierarchy=declared.hierarchy(split))
    return replace(images, pool=pool, status=status, differences=tuple(differences), inverted=copy.inverted)


def _load_listed(name: str, opened: Source | Copy, split: str, file: Path) -> ImageSet:
    """All the source's parts are pooled. A named data set becomes a custom one, under another name."""
    if isinstance(opened, Copy):
        name, source, classes, inverted = f"{name}:{file.stem}", opened.images, opened.classes(), opened.inverted
    else:
        source, classes, inverted = opened, {group: group.label for group in opened.groups}, False
    wanted = listed_classes(file, split, list(classes.values()))
    images, _ = _load(name, split, source, {group: each for group, each in classes.items() if each in wanted})
    return replace(images, inverted=inverted)


def _load(name: str, split: str, source: Source, classes: Mapping[Group, str]) -> tuple[ImageSet, Index]:
    index = load_index(name, source, classes)
    duplicates = sum(index.counts.values()) - len(index.pool)
    if duplicates:
        note(f"{name} {split}: exact copies within a class count once; dropped {duplicates:,}.")
    return ImageSet(name, split, index.pool, index.store, duplicates=duplicates), index
