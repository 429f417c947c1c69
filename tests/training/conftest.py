import colorsys
from functools import partial

import numpy as np
import pytest
from PIL import Image

import fsbench

SPLITS = {"train": range(0, 24, 3), "val": (1, 7, 10, 16, 22), "test": (2, 8, 14, 17, 20)}
QUICK = {"backbone.width": 0.125, "all.epochs": 2, "all.steps": 2, "all.batch": 4, "all.val_episodes": 2}
"""Four steps a stage of a very narrow network."""


@pytest.fixture(scope="session")
def hues(tmp_path_factory):
    """Class folders in which a faint tint tells the class. Untrained networks see only the grey clutter over it."""
    root, random = tmp_path_factory.mktemp("data") / "hues", np.random.RandomState(0)
    for split, numbers in SPLITS.items():
        for number in numbers:
            (root / split / f"hue{number}").mkdir(parents=True)
            tint = np.array(colorsys.hsv_to_rgb(number / 24, 1, 1))
            for index in range(20):
                clutter = random.uniform(30, 225, (4, 4, 1)).repeat(8, 0).repeat(8, 1)
                pixels = clutter + 24 * (tint - tint.mean())
                Image.fromarray(pixels.astype(np.uint8)).save(root / split / f"hue{number}" / f"{index}.png")
    return root


@pytest.fixture
def train(hues):
    def quick(method="meta_baseline", backbone="conv4", *, settings=(), **options):
        defaults = {"dataset": hues, "out": "run", "preset": "small", "protocol": "3w1s2q", "precision": "fp32"}
        return fsbench.train(method, backbone, settings=QUICK | dict(settings), **defaults | options)

    return quick


@pytest.fixture
def evaluate(hues):
    return partial(fsbench.run, dataset=hues, protocol="3w1s2q", episodes=3)
