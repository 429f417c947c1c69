"""Which of a source's classes make up a split."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fsbench.data.sources.base import SPLITS, Group, Source, class_name, part_name
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.text import listed


def own_split(source: Source, split: str) -> tuple[list[Group], tuple[str, ...]]:
    """The groups of the source's own `split`, and those of its classes that are also test classes."""
    parts = {group.part for group in source.groups}
    if not parts:
        raise FsbenchError(f"{source.location} has no labelled images.")
    if parts == {""}:
        if split != "test":
            raise FsbenchError(
                f"{source.location} has no splits, so all its classes are test classes. "
                f"To get {split} classes, divide them with --class-split FILE."
            )
        return list(source.groups), ()
    if split not in parts:
        raise FsbenchError(
            f"{source.location} has no {split} split, only {listed(sorted(parts - {''}))}. "
            "Choose another with --split, or divide the classes with --class-split FILE."
        )
    if others := sorted(part or "unnamed" for part in parts - set(SPLITS)):
        note(f"Not using the splits {listed(others)} of {source.location}: they are not train, val or test.")
    groups = [group for group in source.groups if group.part == split]
    # `Cat` in one split folder and `cat` in another are surely one class.
    elsewhere = {
        group.label.casefold()
        for group in source.groups
        if group.part != split and "test" in (split, group.part) and group.part in SPLITS
    }
    shared = sorted({group.label for group in groups if group.label.casefold() in elsewhere})
    if shared:
        note(f"The splits of {source.location} divide images, not classes: they share {listed(shared)}.")
    return groups, () if split == "test" else tuple(shared)


def listed_classes(file: Path, split: str, available: Sequence[str]) -> set[str]:
    """The classes that a class split file puts in `split`. All of them must be `available`."""
    lists = read_class_split(file)
    if not lists.get(split):
        raise FsbenchError(f'{file} lists no {split} classes. Add "{split}": ["a class", ...], or change --split.')
    if missing := sorted(lists[split] - set(available)):
        raise FsbenchError(
            f"{file} lists {listed(missing)}, which the data lacks. Its classes are {listed(sorted(set(available)))}."
        )
    if unlisted := sorted(set(available).difference(*lists.values())):
        note(f"Not using {listed(unlisted)}: in no list of {file}.")
    return lists[split]


def read_class_split(file: Path) -> dict[str, set[str]]:
    form = 'Write it as {"train": ["a class", ...], "val": [...], "test": [...]}.'
    try:
        pairs = json.loads(file.read_bytes(), object_pairs_hook=tuple)
    except FileNotFoundError:
        raise FsbenchError(f"The class split file {file} does not exist.") from None
    except ValueError as error:
        raise FsbenchError(f"{file} is not valid JSON ({error}). {form}") from error
    if not isinstance(pairs, tuple):
        raise FsbenchError(f"{file} is not a class split. {form}")
    lists: dict[str, set[str]] = {}
    for key, names in pairs:
        if (split := part_name(key)) in SPLITS:
            if split in lists:
                raise FsbenchError(f"{file} has two lists of {split} classes. Keep one.")
            if not isinstance(names, list) or not all(isinstance(name, str | int) for name in names):
                raise FsbenchError(f"{key!r} in {file} is not a list of class names. {form}")
            lists[split] = set(map(class_name, names))
    uses = Counter(name for names in lists.values() for name in names)
    if repeated := sorted(name for name, count in uses.items() if count > 1):
        raise FsbenchError(f"{file} puts {listed(repeated)} in more than one split. A class belongs to one.")
    return lists
