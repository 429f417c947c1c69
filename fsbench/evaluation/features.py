"""The features of the images that some episodes use, each computed once."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsbench.backbones import Runtime
from fsbench.evaluation.feature_cache import FeatureCache
from fsbench.evaluation.pixels import PixelReader
from fsbench.evaluation.workers import ALONE, Workers
from fsbench.progress import progress

MEMORY_BYTES = 6 * 2**30
"""Features beyond this are not kept, but computed again for each episode that uses them."""
EXCHANGE_BYTES = 2**26
SAVE_SECONDS = 15
Rows = NDArray[np.int64]


class FeatureTable:
    """Features by row of the pool, in main memory."""

    def __init__(self, encode: Callable[[Tensor], Tensor], reader: PixelReader, runtime: Runtime) -> None:
        self.encode, self.reader, self.runtime = encode, reader, runtime
        self.slots = np.full(len(reader.data.pool), -1)
        self.values = torch.empty(0)
        self.used = 0
        self.capacity = 0

    def __getitem__(self, rows: Rows) -> Tensor:
        """Rows of any shape → their features, on the device."""
        flat = rows.reshape(-1)
        slots = self.slots[flat]
        if (slots >= 0).all():
            features = self.values.index_select(0, torch.from_numpy(slots))
        else:
            fresh = iter(torch.cat([values for _, values in self._compute(flat[slots < 0])]))
            features = torch.stack([self.values[slot] if slot >= 0 else next(fresh) for slot in slots])
        return features.unflatten(0, rows.shape).to(self.runtime.device)

    def fill(self, draws: Rows, cache: FeatureCache | None, workers: Workers = ALONE) -> None:
        """Hold the features of the rows in `draws`: of the most often drawn, if not all fit."""
        rows, counts = np.unique(draws, return_counts=True)
        rows = rows[np.argsort(-counts, kind="stable")]
        self.capacity = len(rows)
        ids = self.reader.data.pool.ids
        if cache:
            wanted = {ids[row].tobytes(): row for row in rows}
            for shard_ids, values in cache.read():
                found = np.array([wanted.pop(each.tobytes(), -1) for each in shard_ids.numpy()])
                self._keep(found[found >= 0], values[torch.from_numpy(found >= 0)])

        missing = np.unique(np.concatenate(workers.gather(rows[self.slots[rows] < 0])))
        mine = rows[np.isin(rows, missing[workers.rank :: workers.count])]
        unsaved: list[Rows] = []
        saved_at = time.monotonic()

        def save() -> None:
            new = np.concatenate(unsaved or [mine[:0]])
            if cache and len(new):
                cache.write(torch.from_numpy(ids[new]), self._held(new))
            unsaved.clear()

        try:
            with progress(f"Encoding {self.reader.data.name}", len(mine)) as advance:
                for batch, values in self._compute(mine if self.used < self.capacity else mine[:0]):
                    unsaved.append(self._keep(batch, values))
                    advance(len(batch))
                    if time.monotonic() - saved_at > SAVE_SECONDS:
                        save()
                        saved_at = time.monotonic()
                    if self.used == self.capacity:
                        break
        finally:
            save()
        if workers.count > 1:
            self._exchange(mine[self.slots[mine] >= 0], workers)

    def _exchange(self, mine: Rows, workers: Workers) -> None:
        """Swap features with the other workers, a slice at a time, since all of theirs may not fit in memory."""
        slices = max(workers.gather(1 + len(mine) * self.values[:1].nbytes // EXCHANGE_BYTES))
        for rows in np.array_split(mine, slices):
            for theirs, values in workers.gather((rows, self._held(rows))):
                self._keep(theirs, values)

    def _held(self, rows: Rows) -> Tensor:
        return self.values[torch.from_numpy(self.slots[rows])]

    def _keep(self, rows: Rows, values: Tensor) -> Rows:
        """Store those of the features that are new, as far as there is room, and return their rows."""
        if len(rows) and not len(self.values):
            self.capacity = min(self.capacity, max(1, MEMORY_BYTES // values[0].nbytes))
            self.values = values.new_empty(self.capacity, *values.shape[1:])
        new = np.flatnonzero(self.slots[rows] < 0)[: self.capacity - self.used]
        if len(new):
            self.values[self.used : self.used + len(new)] = values[torch.from_numpy(new)]
            self.slots[rows[new]] = self.used + np.arange(len(new))
            self.used += len(new)
        return rows[new]

    def _compute(self, rows: Rows) -> Iterator[tuple[Rows, Tensor]]:
        """Every batch is padded to one size, so that rounding does not depend on what else needed encoding."""
        if not len(rows):
            return
        pixels = self.reader.read(rows[0]).size // 3
        size = max(1, min(self.runtime.chunk_pixels // pixels, 64 if self.runtime.device.type == "cpu" else 512))
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        padded = (np.resize(batch, size) for batch in batches)
        for batch, images in zip(batches, self.reader.batches(padded, self.runtime.device), strict=True):
            with torch.no_grad():
                values = self.runtime.within_memory(partial(self.encode, images))[: len(batch)].cpu()
            yield batch, values
