"""Dividing things by key."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def under(prefix: str, items: Mapping[str, Item]) -> dict[str, Item]:
    """The weights or settings whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): each for name, each in items.items() if name.startswith(prefix)}
