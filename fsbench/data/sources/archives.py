"""The publishers' own archives, unpacked. Each reader returns None if the folder does not hold its archive."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fsbench.data.decode import Box, impostor
from fsbench.data.sources.base import Batch, Entry, FileList, Group, Selection, Source, stamp
from fsbench.data.sources.folders import Folders, class_folders, subfolders
from fsbench.errors import FsbenchError
from fsbench.storage import digest, remembered

COCO_BOX_SCALE = 1.2
BITMAP_SIDE = 28
BITMAPS_A_BATCH = 16_384


def _root(folder: Path, marker: str) -> Path | None:
    """Where `marker` is: in the folder, or in the one that unpacking made inside it."""
    return next((root for root in (folder, *subfolders(folder)) if (root / marker).exists()), None)


def _parsed(file: Path, parse: Callable[[Path], Any]) -> Any:
    try:
        return parse(file)
    except FileNotFoundError:
        raise FsbenchError(f"{file} is missing. Unpack the whole archive.") from None
    except Exception as error:  # each format's parser has its own kinds
        with file.open("rb") as stream:
            cause = impostor(stream.read(256)) or f"it is damaged ({type(error).__name__}: {error})"
        raise FsbenchError(f"Cannot read {file}: {cause}.") from error


def _file_list(root: Path, images: Iterable[tuple[str, str, Box | None]]) -> FileList:
    """`images` holds each one's class, its path below `root` and its box."""
    files: dict[Group, list[str]] = {}
    boxes: dict[Group, list[Box]] = {}
    for label, path, box in images:
        files.setdefault(group := Group("", label), []).append(f"{root}/{path}")
        if box:
            boxes.setdefault(group, []).append(box)
    return FileList(str(root), files, boxes)


def folders_in(inner: str) -> Callable[[Path], Source | None]:
    """A reader for an archive that keeps class folders in `inner`."""

    def read(folder: Path) -> Source | None:
        root = _root(folder, inner)
        return class_folders(root / inner) if root else None

    return read


def omniglot(folder: Path) -> Source | None:
    sets = [root / name for name in ("images_background", "images_evaluation") if (root := _root(folder, name))]
    characters = {
        Group("", f"{alphabet.name}-{character.name}"): [character]
        for each in sets
        for alphabet in subfolders(each)
        for character in subfolders(alphabet)
    }
    return Folders(str(folder), characters) if sets else None


def aircraft(folder: Path) -> Source | None:
    root = _root(folder, "data/images_box.txt")
    if root is None:
        return None

    def table(file: Path, convert: Callable[[str], Any]) -> dict[str, Any]:
        rows = (line.split(maxsplit=1) for line in file.read_text("utf-8-sig").splitlines() if line.strip())
        return {image: convert(rest) for image, rest in rows}

    def box(text: str) -> Box:
        left, top, right, bottom = map(int, text.split())
        if left >= right or top >= bottom:
            raise ValueError(f"the box {text} is empty")
        return left, top, right, bottom

    variants: dict[str, str] = {}
    for part in ("trainval", "test"):
        variants |= _parsed(root / f"data/images_variant_{part}.txt", partial(table, convert=str.strip))
    boxes = _parsed(root / "data/images_box.txt", lambda file: list(map(table(file, box).__getitem__, variants)))
    return _file_list(
        root, zip(variants.values(), [f"data/images/{name}.jpg" for name in variants], boxes, strict=True)
    )


def flowers(folder: Path) -> Source | None:
    root = _root(folder, "imagelabels.mat")
    if root is None:
        return None

    def labels(file: Path) -> list[int]:
        from scipy.io import loadmat

        return loadmat(file)["labels"].ravel().tolist()

    numbers = enumerate(_parsed(root / "imagelabels.mat", labels), 1)
    return _file_list(root, ((str(label), f"jpg/image_{number:05}.jpg", None) for number, label in numbers))


def fungi(folder: Path) -> Source | None:
    root = _root(folder, "train.json")
    if root is None:
        return None

    def images(file: Path) -> list[tuple[str, str, None]]:
        content = json.loads(file.read_bytes())
        names = {each["id"]: f"{each['id']:04}.{each['name']}" for each in content["categories"]}
        paths = {each["id"]: each["file_name"] for each in content["images"]}
        return [(names[each["category_id"]], paths[each["image_id"]], None) for each in content["annotations"]]

    return _file_list(root, _parsed(root / "train.json", images) + _parsed(root / "val.json", images))


def coco_box(bbox: Sequence[float], width: int, height: int) -> Box | None:
    """Meta-Dataset's crop for an annotated (x, y, w, h): enlarged about its centre. None if it is empty."""

    def span(start: float, length: float, limit: int) -> tuple[int, int]:
        start -= 0.5 * length * (COCO_BOX_SCALE - 1)
        return max(0, round(start - 0.5)), min(limit, round(start + length * COCO_BOX_SCALE - 0.5) + 1)

    (left, right), (top, bottom) = span(bbox[0], bbox[2], width), span(bbox[1], bbox[3], height)
    return (left, top, right, bottom) if left < right and top < bottom else None


def mscoco(folder: Path) -> Source | None:
    name = "instances_train2017.json"
    root = _root(folder, "train2017")
    if root is None:
        return None
    file = (_root(root, name) or root / "annotations") / name

    def crops(file: Path) -> list[tuple[str, str, Box]]:
        # Dropping each outline as it is parsed saves gigabytes.
        content = json.loads(file.read_bytes(), object_hook=lambda each: each | {"segmentation": None})
        names = {each["id"]: each["name"] for each in content["categories"]}
        images = {each["id"]: each for each in content["images"]}
        return sorted(
            (names[each["category_id"]], f"train2017/{image['file_name']}", box)
            for each in content["annotations"]
            for image in [images[each["image_id"]]]
            if (box := coco_box(each["bbox"], image["width"], image["height"]))
        )

    key = ("mscoco", COCO_BOX_SCALE, str(file), _parsed(file, stamp))
    return _file_list(root, remembered(key, lambda: _parsed(file, crops)))


class Bitmaps:
    """Quick, Draw!'s `<class>.npy` files, read in place."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        self.location = str(folder)
        self._files = {Group("", file.stem.removeprefix("full_numpy_bitmap_")): file for file in files}
        self.groups = list(self._files)

    def select(self, groups: Sequence[Group]) -> Selection:
        files = [self._files[group] for group in groups]
        batches = []
        for place, file in enumerate(files):
            offset, count = _parsed(file, _bitmap_layout)
            for start in range(0, count, BITMAPS_A_BATCH):
                batches.append(partial(_bitmaps, place, str(file), offset, range(count)[start:][:BITMAPS_A_BATCH]))
        key = digest([(str(file), stamp(file)) for file in files])
        return Selection(key, batches, header=b"P5 %d %d 255\n" % (BITMAP_SIDE, BITMAP_SIDE))


def _bitmap_layout(file: Path) -> tuple[int, int]:
    """Where the first bitmap starts, and how many there are."""
    array = np.lib.format.open_memmap(file, "r")
    if array.dtype != np.uint8 or array.shape[1:] != (BITMAP_SIDE**2,) or not array.flags.c_contiguous:
        raise ValueError(f"it holds {array.dtype} {array.shape}, not rows of {BITMAP_SIDE**2} bytes")
    return array.offset, len(array)


def _bitmaps(group: int, file: str, offset: int, rows: range) -> Iterator[Entry]:
    with Path(file).open("rb") as stream:
        stream.seek(offset + rows.start * BITMAP_SIDE**2)
        for row in rows:
            yield Entry(group, f"{file}, row {row}", file, stream.tell(), stream.read(BITMAP_SIDE**2))


def quickdraw(folder: Path) -> Source | None:
    files = sorted(folder.glob("[!.]*.npy")) or sorted(folder.glob("numpy_bitmap/[!.]*.npy"))
    return Bitmaps(folder, files) if files else None


@dataclass(frozen=True)
class Without:
    """A copy of ImageNet without the images in `stems`. The Hub's file names add a suffix to those."""

    source: Source
    stems: frozenset[str]

    @property
    def location(self) -> str:
        return self.source.location

    @property
    def groups(self) -> Sequence[Group]:
        return self.source.groups

    def select(self, groups: Sequence[Group]) -> Selection:
        whole = self.source.select(groups)
        batches = [partial(_kept, batch, self.stems) for batch in whole.batches]
        return replace(whole, key=digest(whole.key, sorted(self.stems)), batches=batches)


def _kept(batch: Batch, stems: frozenset[str]) -> Iterator[Entry]:
    return (entry for entry in batch() if stems.isdisjoint(re.findall(r"(n\d{8}_\d+)[^/\\]*$", entry.name)))
