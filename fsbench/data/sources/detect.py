"""Telling which form a path holds."""

from pathlib import Path

from fsbench.data.sources.base import Source
from fsbench.data.sources.columns import Columns
from fsbench.data.sources.folders import Folders


def open_path(path: Path, columns: Columns) -> Source:
    files = [path] if path.is_file() else sorted(path.glob("*.parquet"))
    if files:
        from fsbench.data.sources.tables import Table, parquet_shards

        return Table(str(path), parquet_shards(path, files), columns)
    return Folders(path)
