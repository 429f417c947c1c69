"""One class split of one data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from fsbench.data.sources.base import listed
from fsbench.data.store import Store
from fsbench.episodes import Pool
from fsbench.errors import FsbenchError
from fsbench.progress import note

Status = Literal["complete", "records", "partial", "altered", "custom"]


@dataclass(frozen=True, eq=False)
class ImageSet:
    name: str
    split: str
    pool: Pool = field(repr=False)
    store: Store = field(repr=False)
    status: Status = "custom"
    differences: tuple[str, ...] = ()
    """How a partial or altered copy differs from its declaration."""
    inverted: bool = False
    """Ids are those of the source images, so whatever is cached by id needs this in its key too."""
    duplicates: int = 0
    """Exact copies within a class, which count once."""
    excluded_classes: tuple[str, ...] = ()
    shared_classes: tuple[str, ...] = ()
    """Classes of a train or val split that are also test classes."""

    def images(self, rows: Sequence[int] | NDArray[np.integer]) -> list[Image.Image]:
        """The RGB images at these rows of the pool, cropped and inverted as the data set prescribes."""
        images = [self.store.image(int(row)) for row in rows]
        return [ImageChops.invert(image) for image in images] if self.inverted else images

    def without_small_classes(self, min_images: int) -> "ImageSet":
        pool = self.pool
        large = np.array(pool.sizes) >= min_images
        if large.all():
            return self
        if not large.any():
            raise FsbenchError(
                f"No class of {self.name} has {min_images} distinct images; the largest has {max(pool.sizes)}. "
                "Ask for fewer shots or queries (NwKsQq)."
            )
        small = tuple(compress(pool.classes, ~large))
        note(f"{self.name}: leaving out {listed(small)}, with fewer than {min_images} images.")
        rows = large.repeat(pool.sizes)
        classes, sizes = tuple(compress(pool.classes, large)), tuple(compress(pool.sizes, large))
        return replace(
            self,
            pool=Pool(classes, sizes, pool.ids[rows], pool.hierarchy),
            store=self.store.take(rows),
            excluded_classes=tuple(sorted(self.excluded_classes + small)),
            shared_classes=tuple(name for name in self.shared_classes if name not in small),
        )

    def require_unseen(self, purpose: str) -> None:
        """Refuse `purpose`, such as "training" or "tuning", on test classes."""
        if self.split == "test":
            raise FsbenchError(
                f"Refusing {purpose} on the test classes of {self.name}. Use its train or val split; "
                "--class-split FILE makes them where there are none."
            )
        if self.shared_classes:
            raise FsbenchError(
                f"Refusing {purpose} on the {self.split} split of {self.name}: {listed(self.shared_classes)} "
                "also appear among its test classes. Divide the classes with --class-split FILE."
            )
