"""Meta-Dataset's record folders: `dataset_spec.json` beside one file a class, in TFRecord or in P>M>F's HDF5."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from fsbench.data.decode import MAX_PIXELS, encode, impostor
from fsbench.data.sources.base import SPLITS, Entry, Group, Selection, class_name, stamp
from fsbench.errors import FsbenchError
from fsbench.storage import digest

SPEC = "dataset_spec.json"


class Records:
    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        data = (folder / SPEC).read_bytes()
        try:
            spec = json.loads(data)
            self.name = str(spec["name"])
            names = [class_name(spec["class_names"][str(number)]) for number in range(len(spec["class_names"]))]
            parts = [split for split, count in zip(SPLITS, _class_counts(spec), strict=True) for _ in range(count)]
            self._numbers = {Group(*pair): number for number, pair in enumerate(zip(parts, names, strict=True))}
            self._counts = dict(spec.get("images_per_class", {}))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = impostor(data) or f"it is not a Meta-Dataset specification ({type(error).__name__}: {error})"
            raise FsbenchError(f"Cannot read {folder / SPEC}: {cause}.") from error
        if len(self._numbers) < len(names):
            raise FsbenchError(f"{folder / SPEC} gives two classes the same name. Rename one.")
        self.hdf5 = not any(folder.glob("*.tfrecords")) and any(folder.glob("*.h5"))
        suffix = "h5" if self.hdf5 else "tfrecords"
        self._files = {group: folder / f"{number}.{suffix}" for group, number in self._numbers.items()}
        self.groups = list(self._files)

    def holds(self, group: Group) -> bool:
        return self._files[group].is_file()

    def select(self, groups: Sequence[Group]) -> Selection:
        batches = []
        for place, group in enumerate(groups):
            file, number = self._files[group], self._numbers[group]
            if not self.holds(group):
                raise FsbenchError(f"{file}, which holds class {group.label!r}, is missing. Copy the folder again.")
            batches.append(partial(_entries, place, str(file), number, self._counts.get(str(number))))
        return Selection(digest([(batch.args, stamp(batch.args[1])) for batch in batches]), batches)


def _class_counts(spec: dict[str, Any]) -> list[int]:
    """Of each split, for the three kinds of specification. Class numbers run through the splits in order."""
    splits = ("TRAIN", "VALID", "TEST")
    if "split_subgraphs" in spec:
        return [sum(not node["children_ids"] for node in spec["split_subgraphs"].get(each, [])) for each in splits]
    if "superclasses_per_split" in spec:
        sizes = (spec["classes_per_superclass"][str(number)] for number in range(len(spec["classes_per_superclass"])))
        return [sum(next(sizes, 0) for _ in range(spec["superclasses_per_split"][each])) for each in splits]
    return [spec["classes_per_split"][each] for each in splits]


def _entries(group: int, file: str, number: int, expected: int | None) -> Iterator[Entry]:
    count = 0
    try:
        for offset, data in _arrays(file) if file.endswith(".h5") else _examples(file, number):
            yield Entry(group, f"{file}, record {count}", None if offset is None else file, offset or 0, data)
            count += 1
    except (ValueError, OSError, LookupError, TypeError, RuntimeError) as error:
        raise FsbenchError(f"Cannot read record {count} of {file}: {error}. Copy the file again.") from error
    if expected is not None and count != expected:
        raise FsbenchError(f"{file} has {count} records, but {SPEC} says {expected}. Copy the file again.")


def _examples(file: str, number: int) -> Iterator[tuple[int | None, bytes]]:
    from fsbench.data.sources.tfrecord import image_and_label, records

    for offset, payload in records(Path(file)):
        image, label = image_and_label(payload)
        if label != number:
            raise ValueError(f"its label is {label}, but the file is that of class {number}")
        yield offset + payload.find(image), image


def _arrays(file: str) -> Iterator[tuple[int | None, bytes]]:
    import h5py

    with Path(file).open("rb") as stream:
        if cause := impostor(stream.read(256)):
            raise ValueError(cause)
    with h5py.File(file, "r", locking=False) as stored:
        for row in range(len(stored)):
            array = stored[str(row)]["image"]
            if array.dtype != "uint8" or array.ndim not in (2, 3) or array.size > 3 * MAX_PIXELS:
                raise ValueError(f"its {array.dtype} array of shape {array.shape} is not an image within the limits")
            yield None, encode(Image.fromarray(array[()]))
