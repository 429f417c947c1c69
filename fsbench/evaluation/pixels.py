"""Decoding and resizing images, ahead of the model that needs them."""

import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsbench.data import ImageSet, Pipeline
from fsbench.errors import FsbenchError
from fsbench.evaluation.workers import own_cores
from fsbench.method import FeatureMethod, Method

Rows = Sequence[int] | NDArray[np.integer]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class PixelReader:
    method: Method
    data: ImageSet
    pipeline: Pipeline
    seed: int

    def read(self, row: int) -> Pixels:
        """[D, D, 3], or [V, D, D, 3] for a method with views."""
        (image,) = self.data.images([row])
        size = self.pipeline.size
        if isinstance(self.method, FeatureMethod):
            views = self.method.views(
                image, size, random.Random(f"{self.seed}:{self.data.pool.ids[row].tobytes().hex()}")
            )
            if views is not None:
                if any(each.size != (size, size) or each.mode != "RGB" for each in views):
                    raise FsbenchError(f"{type(self.method).__name__}.views must return {size}×{size} RGB images.")
                return np.stack([np.asarray(each) for each in views])
        return self.pipeline.pixels(image)

    def batches(self, batches: Iterable[Rows], device: torch.device) -> Iterator[Tensor]:
        """Each batch of rows as normalised images on the device. Threads read one batch ahead."""
        threads = min(torch.get_num_threads(), 16) if device.type == "cpu" else own_cores()
        with ThreadPoolExecutor(threads) as pool:
            pending: deque[list[Future[list[Pixels]]]] = deque()

            def oldest() -> Tensor:
                pixels = np.stack([each for share in pending.popleft() for each in share.result()])
                return self.pipeline.normalise(torch.from_numpy(pixels).to(device))

            for rows in batches:
                shares = np.array_split(np.asarray(rows), threads)
                pending.append([pool.submit(lambda share: [*map(self.read, share)], share) for share in shares])
                if len(pending) > 1:
                    yield oldest()
            if pending:
                yield oldest()
