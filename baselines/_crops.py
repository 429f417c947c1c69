"""The crops that DeepEMD takes as an image's parts."""

import math
import random

from PIL.Image import Image, Resampling

import fsbench


def grid_crops(image: Image, size: int, cells: int, ratio: float) -> list[Image]:
    """Crops centred on the cells of a cells×cells grid, `ratio` times a cell's side, clipped to the image."""

    def spans(length: int) -> list[tuple[int, int]]:
        side = length / cells
        centres = [(cell + 0.5) * side for cell in range(cells)]
        return [(max(0, int(c - side * ratio / 2)), min(length, math.ceil(c + side * ratio / 2))) for c in centres]

    return [
        image.crop((left, top, right, bottom)).resize((size, size), Resampling.BILINEAR)
        for top, bottom in spans(image.height)
        for left, right in spans(image.width)
    ]


def random_crop(image: Image, size: int, rng: random.Random) -> Image:
    """8% to 100% of the area at an aspect of 3/4 to 4/3, flipped half of the time."""
    return fsbench.random_crop(image, size, resample=Resampling.BILINEAR, rng=rng)
