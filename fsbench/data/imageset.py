"""One class split of one data set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from fsbench.data.store import Store
from fsbench.episodes import Pool
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.text import listed

if TYPE_CHECKING:  # the record needs pydantic, which is slow to import
    from fsbench.results.record import Status


@dataclass(frozen=True, eq=False)
class ImageSet:
    name: str
    split: str
    pool: Pool = field(repr=False)
    store: Store = field(repr=False)
    status: "Status" = "custom"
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
        if max(pool.sizes) < min_images:
            raise FsbenchError(
                f"No class of {self.name} has {min_images} distinct images; the largest has {max(pool.sizes)}. "
                "Ask for fewer shots or queries (NwKsQq)."
            )
        small = {name for name, size in zip(pool.classes, pool.sizes, strict=True) if size < min_images}
        return self.without_classes(small, f"with fewer than {min_images} images")

    def without_classes(self, names: Collection[str], reason: str) -> "ImageSet":
        """Leave out those of the named classes that are here, with a note that ends in `reason`."""
        pool = self.pool
        kept = np.array([name not in names for name in pool.classes])
        if kept.all():
            return self
        dropped = tuple(compress(pool.classes, ~kept))
        if not kept.any():
            raise FsbenchError(f"The {self.split} split of {self.name} has only {listed(dropped)}, {reason}.")
        note(f"{self.name}: leaving out {listed(dropped)}, {reason}.")
        rows = kept.repeat(pool.sizes)
        classes, sizes = tuple(compress(pool.classes, kept)), tuple(compress(pool.sizes, kept))
        return replace(
            self,
            pool=Pool(classes, sizes, pool.ids[rows], pool.hierarchy),
            store=self.store.take(rows),
            excluded_classes=tuple(sorted(self.excluded_classes + dropped)),
            shared_classes=tuple(name for name in self.shared_classes if name not in dropped),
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
