"""Random access to images: where each one's bytes are. No file stays open, so it pickles and threads can share it."""

import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fsbench.data.decode import decode
from fsbench.errors import FsbenchError

EXTENT = np.dtype([("file", "<u4"), ("offset", "<u8"), ("length", "<u4"), ("crc", "<u4"), ("box", "<i4", 4)])
NO_BOX = (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Store:
    extents: NDArray[np.void]
    """[rows] of EXTENT"""
    paths: bytes
    """The files' paths, each ended by a zero byte. As one object, a million of them stay small and quick to pickle."""
    starts: NDArray[np.int64]
    """[files + 1], where each path starts."""
    header: bytes
    index_file: Path

    def take(self, rows: NDArray[np.bool_]) -> "Store":
        return replace(self, extents=self.extents[rows])

    def image(self, row: int) -> Image.Image:
        number, offset, length, crc, box = self.extents[row].item()
        path = Path(os.fsdecode(self.paths[self.starts[number] : self.starts[number + 1] - 1]))
        try:
            with path.open("rb") as file:
                file.seek(offset)
                data = file.read(length)
        except FileNotFoundError:
            data = b""
        if zlib.crc32(data) != crc:
            self.index_file.unlink(missing_ok=True)
            raise FsbenchError(f"{path} has changed since it was indexed. Run the command again to index it afresh.")
        return decode(self.header + data, tuple(box.tolist()) if box.any() else None)
