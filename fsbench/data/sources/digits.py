"""The 8×8 digits that come with scikit-learn."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version

import numpy as np
from PIL import Image

from fsbench.data.decode import encode
from fsbench.data.sources.base import Entry, Group, Selection


class Digits:
    location = "scikit-learn's digits"
    groups = tuple(Group("", str(digit)) for digit in range(10))

    def select(self, groups: Sequence[Group]) -> Selection:
        return Selection(version("scikit-learn"), [partial(_entries, [int(group.label) for group in groups])])


def _entries(digits: list[int]) -> Iterator[Entry]:
    from sklearn.datasets import load_digits

    values, labels = load_digits(return_X_y=True)
    greys = np.round(values * 255 / 16).astype(np.uint8).reshape(-1, 8, 8)
    for row, (grey, label) in enumerate(zip(greys, labels, strict=True)):
        if label in digits:
            yield Entry(digits.index(label), f"digit {row}", data=encode(Image.fromarray(grey)))
