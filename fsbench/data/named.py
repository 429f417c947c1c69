"""Finding a copy of a named data set, and judging it against the declaration."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from fsbench.data.declaration import Declaration
from fsbench.data.imageset import Status
from fsbench.data.index import Index
from fsbench.data.sources.base import Group, Source
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.detect import open_path


def find_source(declared: Declaration, data_dir: Path | None, columns: Columns) -> Source:
    if declared.origin.embedded:
        return declared.origin.embedded()
    folder = Path(data_dir or os.environ["FSBENCH_DATA"]) / declared.origin.folder
    return open_path(folder.resolve(), Columns(label=declared.origin.label_column))


def declared_names(declared: Declaration, source: Source) -> dict[Group, str]:
    return {group: group.label for group in source.groups}


def judge(declared: Declaration, split: str, index: Index) -> Status:
    return "complete" if index.counts == declared.counts[split] else "partial"
