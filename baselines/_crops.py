"""The crops that DeepEMD takes as an image's parts."""

import math
import random

from PIL.Image import Image, Resampling, Transpose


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
    width, height = image.size
    for _ in range(10):
        area, aspect = image.width * image.height * rng.uniform(0.08, 1), (4 / 3) ** rng.uniform(-1, 1)
        w, h = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < w <= image.width and 0 < h <= image.height:
            width, height = w, h
            break
    left, top = int(rng.random() * (image.width - width + 1)), int(rng.random() * (image.height - height + 1))
    crop = image.crop((left, top, left + width, top + height)).resize((size, size), Resampling.BILINEAR)
    return crop.transpose(Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else crop
