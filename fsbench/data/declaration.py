"""What fsbench knows about a named data set. Class lists and image counts are in `classes/NAME.toml`."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from fsbench.data.sources.base import SPLITS, Source
from fsbench.episodes import Hierarchy


@cache
def packaged(name: str) -> dict[str, Any]:
    return tomllib.loads(files("fsbench.data").joinpath(name).read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Origin:
    """Where a collection of images is published. Several data sets can be drawn from one."""

    folders: tuple[str, ...]
    """Its sub-folder of FSBENCH_DATA, and then the other names that unpacking or habit gives that folder."""
    hub: str | None = None
    """A faithful copy on the Hub."""
    label_column: str | None = None
    numbered: Callable[[], Sequence[str]] | None = None
    """The class of each integer label, for tables that do not name their classes as the declaration does."""
    archive: Callable[[Path], Source | None] | None = None
    """Reads the publisher's own archive, if the folder holds it."""
    download: str = ""
    """What to download from the publisher."""
    embedded: Callable[[], Source] | None = None

    @property
    def revision(self) -> str | None:
        """The Hub commit on which the data sets were verified."""
        return packaged("pins.toml").get("revisions", {}).get(self.hub)


@dataclass(frozen=True)
class Declaration:
    name: str
    summary: str
    citation: str
    origin: Origin
    part: str | None = None
    """The part of the source to take a class from, if it is in several. By default they are pooled."""
    invert: bool = False
    cropped: bool = False
    """Its images are boxes, which only the archive's annotations give."""
    split_by_origin: bool = False
    """The Hub copy's own splits are the class splits, and its classes have no names."""

    @property
    def _table(self) -> dict[str, Any]:
        return packaged(f"classes/{self.name}.toml")

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        """The number of images of each class, by split."""
        return {split: self._counts(self._table.get(split, {})) for split in SPLITS}

    def _counts(self, split: dict[str, Any]) -> dict[str, int]:
        names = split.get("classes") or [name for each in _alphabets(split).values() for name in each]
        images = split.get("images", 0)
        return dict(zip(names, images if isinstance(images, list) else [images] * len(names), strict=True))

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        """The class names, by split."""
        return {split: tuple(counts) for split, counts in self.counts.items()}

    @property
    def omitted(self) -> frozenset[str]:
        """The stems of the source's files that are not part of the data set."""
        omitted = self._table.get("omitted", {})
        return frozenset(f"{name}_{number}" for name, numbers in omitted.items() for number in numbers)

    def hierarchy(self, split: str) -> Hierarchy | None:
        table = self._table.get(split, {})
        if "alphabets" in table:
            return Hierarchy("bilevel", _alphabets(table))
        return Hierarchy("dag", table["children"]) if "children" in table else None

    def fingerprint(self, split: str, variant: str) -> str | None:
        """The measured fingerprint of the `complete` or the `records` variant."""
        return packaged("pins.toml").get("fingerprints", {}).get(self.name, {}).get(variant, {}).get(split)


def _alphabets(split: dict[str, Any]) -> dict[str, list[str]]:
    return {
        alphabet: [f"{alphabet}-character{number:02}" for number in range(1, size + 1)]
        for alphabet, size in split.get("alphabets", {}).items()
    }
