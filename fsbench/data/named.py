"""Finding a copy of a named data set, and judging it against the declaration."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fsbench.data.declaration import Declaration
from fsbench.data.index import Index
from fsbench.data.sources.archives import Without
from fsbench.data.sources.base import SPLITS, Group, Source
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.detect import open_path
from fsbench.data.sources.records import SPEC, Records
from fsbench.errors import FsbenchError
from fsbench.hub import HubPath
from fsbench.progress import note
from fsbench.text import listed

if TYPE_CHECKING:  # the record needs pydantic, which is slow to import
    from fsbench.results.record import Status


@dataclass(frozen=True)
class Copy:
    declared: Declaration
    source: Source
    from_archive: bool = False

    @property
    def inverted(self) -> bool:
        """Records were prepared when they were written."""
        return self.declared.invert and not isinstance(self.source, Records)

    @property
    def images(self) -> Source:
        omitted = self.declared.omitted
        return Without(self.source, omitted) if omitted else self.source

    def classes(self) -> dict[Group, str]:
        """The declared class of each group that belongs to the data set."""
        source, part = self.source, self.declared.part
        groups = [group for group in source.groups if not isinstance(source, Records) or source.holds(group)]
        # Other parts repeat images, as Omniglot's `small1` and `small2` do.
        groups = [group for group in groups if group.part in SPLITS] or groups
        names = _recognise(self.declared, groups)
        in_part = {name for group, name in names.items() if group.part == part}
        return {group: name for group, name in names.items() if group.part == part or name not in in_part}

    def judge(self, split: str, index: Index) -> tuple["Status", list[str]]:
        """The copy's status, and how it differs from the declaration."""
        expected, found = self.declared.counts[split], index.counts
        differences = []
        if missing := [name for name in expected if name not in found]:
            differences.append(f"{len(missing):,} of {len(expected):,} classes are missing: {listed(missing, 3)}")
        if wrong := [name for name in found if found[name] != expected[name]]:
            differences.append(
                f"{len(wrong):,} classes have another size: {wrong[0]!r} has {found[wrong[0]]:,} images, "
                f"not {expected[wrong[0]]:,}"
            )
        if differences:
            return "altered" if any(found[name] > expected[name] for name in wrong) else "partial", differences
        variant: Status = "records" if isinstance(self.source, Records) else "complete"
        if isinstance(self.source, Records) and self.source.hdf5:
            return "altered", ["P>M>F's HDF5 files hold resized images"]
        pinned = self.declared.fingerprint(split, variant)
        if pinned and pinned != index.pool.fingerprint:
            return "altered", ["the counts are right, but the images or their labels are not the original ones"]
        if self.declared.cropped and variant == "complete" and not self.from_archive:
            return "altered", ["only the publisher's archive and Meta-Dataset's records give the right crops"]
        return variant, []


def find_copy(declared: Declaration, data_dir: Path | None, columns: Columns) -> Copy:
    """A local copy if there is one, and otherwise the Hub's."""
    origin = declared.origin
    if origin.embedded:
        return Copy(declared, origin.embedded())
    root = data_dir or os.environ.get("FSBENCH_DATA")
    root = Path(root).expanduser().absolute() if root else None
    if root and not root.is_dir():
        raise FsbenchError(f"The data folder {root} does not exist. Mend --data-dir or FSBENCH_DATA.")
    columns = replace(columns, usual_label=origin.label_column)
    place = f"{root or '$FSBENCH_DATA'}/{origin.folders[0]}"
    mend = f"Download {origin.download} and unpack it in {place}" if origin.download else f"Put a copy in {place}"
    for folder in [root / name for name in (declared.name, *origin.folders)] if root else []:
        if folder.is_symlink() and not folder.exists():
            raise FsbenchError(f"{folder} is a broken link. Mend it or remove it.")
        if folder.is_dir() and any(folder.iterdir()):
            if origin.archive and not (folder / SPEC).exists() and (archive := origin.archive(folder)):
                return Copy(declared, archive, from_archive=True)
            try:
                return Copy(declared, open_path(folder, columns))
            except FsbenchError as error:
                raise FsbenchError(f"{error} Or replace this copy of {declared.name}. {mend}.") from error

    if not origin.hub:
        raise FsbenchError(
            f"No copy of {declared.name} was found, and the Hub has no faithful one. {mend}. "
            "Meta-Dataset's records can go there instead. --data-dir or FSBENCH_DATA chooses the parent folder."
        )
    from fsbench.data.sources.hubdata import HubTable

    try:
        return Copy(declared, HubTable(HubPath(origin.hub, origin.revision), columns, fixed=True))
    except FsbenchError as error:
        raise FsbenchError(f"{error} A local copy of {declared.name} works too. {mend}.") from error


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold().removeprefix("class_"))


def _recognise(declared: Declaration, groups: list[Group]) -> dict[Group, str]:
    """Copies spell classes in many ways: `001.Black_footed_Albatross`, `black footed albatross`, `1`, or label 0."""
    names = [name for counts in declared.counts.values() for name in counts]
    prefixed = {name: match for name in names if (match := re.fullmatch(r"(\d+)\.(.+)", name))}
    uses = Counter(_plain(match[2]) for match in prefixed.values())
    spellings = {_plain(match[2]): name for name, match in prefixed.items() if uses[_plain(match[2])] == 1}
    spellings |= {_plain(name): name for name in names}
    numbers = {int(match[1]): name for name, match in prefixed.items()}

    def by_name(group: Group) -> str | None:
        numbered_folder = group.number < 0 and group.label.isdecimal() and numbers
        return numbers.get(int(group.label)) if numbered_folder else spellings.get(_plain(group.label))

    found = {group: name for group in groups if (name := by_name(group))}
    if len(found) == len(groups):
        return found
    if declared.origin.numbered and {group.number for group in groups} == set(range(len(names))):
        order = declared.origin.numbered()
        if all(order[group.number] == name for group, name in found.items()):
            return {group: order[group.number] for group in groups}
    if declared.split_by_origin and not found:
        return _by_place(declared.classes, groups)
    return found


def _by_place(classes: Mapping[str, tuple[str, ...]], groups: list[Group]) -> dict[Group, str]:
    """Unnamed classes in a copy that is split by class take the split's declared names, in order."""
    found: dict[Group, str] = {}
    for split, names in classes.items():
        members = sorted((group for group in groups if group.part == split), key=lambda group: group.number)
        if len(members) == len(names) and members[0].number >= 0:
            found |= zip(members, names, strict=True)
    if found:
        note("This copy's classes have numbers and no names. They are taken to be each split's classes, in order.")
    return found
