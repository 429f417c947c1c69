"""Named pipelines: how an image becomes a model's input. Changing one's pixels needs a new version."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fsbench.errors import FsbenchError, unknown

if TYPE_CHECKING:
    from torch import Tensor

Channels = tuple[float, float, float]

IMAGENET_MEAN: Channels = (0.485, 0.456, 0.406)
IMAGENET_STD: Channels = (0.229, 0.224, 0.225)
CIFAR_MEAN: Channels = (129.3773 / 255, 124.1058 / 255, 112.4776 / 255)
CIFAR_STD: Channels = (68.2095 / 255, 65.4312 / 255, 70.4587 / 255)
HALF: Channels = (0.5, 0.5, 0.5)

BICUBIC, BILINEAR = Image.Resampling.BICUBIC, Image.Resampling.BILINEAR
MAX_ASPECT = 32
"""Of an image more elongated than this, only the part that survives the crop is resized."""


def _resize_and_crop(image: Image.Image, width: int, height: int, size: int, resample: int) -> Image.Image:
    left, top = round((width - size) / 2), round((height - size) / 2)
    if max(width, height) > MAX_ASPECT * size:
        x, y = image.width / width, image.height / height
        box = (left * x, top * y, min((left + size) * x, image.width), min((top + size) * y, image.height))
        return image.resize((size, size), resample, box)
    resized = image.resize((width, height), resample)
    return resized if width == height == size else resized.crop((left, top, left + size, top + size))


def _shorter_side(image: Image.Image, side: int, size: int, resample: int) -> Image.Image:
    shorter = min(image.size)
    return _resize_and_crop(image, side * image.width // shorter, side * image.height // shorter, size, resample)


def _standard(image: Image.Image, size: int) -> Image.Image:
    return _shorter_side(image, size, size, BICUBIC)


def _pmf(image: Image.Image, size: int) -> Image.Image:
    return _shorter_side(image, size * 256 // 224, size, BILINEAR)


def _pmf_cifar(image: Image.Image, size: int) -> Image.Image:
    saved = io.BytesIO()
    image.save(saved, "JPEG")
    return Image.open(saved).resize((size, size), BILINEAR)


def _ett(image: Image.Image, size: int) -> Image.Image:
    side = 92 if size == 84 else size * 256 // 224
    return _resize_and_crop(image, side, side, size, BICUBIC)


def _sun(image: Image.Image, size: int) -> Image.Image:
    side = size * 88 // 80
    return _resize_and_crop(image, side, side, size, BILINEAR)


def _meta_dataset(image: Image.Image, size: int) -> Image.Image:
    values = np.asarray(image)
    for _ in range(2):  # rows, then columns
        places = np.linspace(0, len(values) - 1, size)
        before = places.astype(np.intp)
        weight = (places - before).astype(np.float32)[:, None, None]
        after = np.minimum(before + 1, len(values) - 1)
        values = (values[before] * (1 - weight) + values[after] * weight).swapaxes(0, 1)
    return Image.fromarray(values.round().astype(np.uint8))


@dataclass(frozen=True)
class Recipe:
    summary: str
    geometry: Callable[[Image.Image, int], Image.Image]
    statistics: tuple[Channels, Channels] | None = None
    """The mean and deviation, unless they are the backbone's own."""
    version: int = 1


PIPELINES: Mapping[str, Recipe] = {
    "standard": Recipe("Shorter side to the size, bicubic; centre crop; the backbone's statistics", _standard),
    "pmf": Recipe(
        "P>M>F: shorter side to 256/224 of the size, bilinear; centre crop", _pmf, (IMAGENET_MEAN, IMAGENET_STD)
    ),
    "pmf-cifar": Recipe("P>M>F on CIFAR-FS: JPEG round trip; stretch, bilinear", _pmf_cifar, (CIFAR_MEAN, CIFAR_STD)),
    "ett": Recipe("eTT: stretch to 256/224 of the size, bicubic; centre crop; values in [-1, 1]", _ett, (HALF, HALF)),
    "sun": Recipe("SUN: stretch to 88/80 of the size, bilinear; centre crop; the backbone's statistics", _sun),
    "meta-dataset": Recipe(
        "Meta-Dataset: stretch, bilinear without antialiasing; values in [-1, 1]", _meta_dataset, (HALF, HALF)
    ),
}


@dataclass(frozen=True)
class Pipeline:
    name: str
    version: int
    size: int
    mean: Channels
    std: Channels

    def pixels(self, image: Image.Image) -> NDArray[np.uint8]:
        """An RGB image, resized and cropped to [size, size, 3]."""
        return np.array(PIPELINES[self.name].geometry(image, self.size))

    def normalise(self, pixels: "Tensor") -> "Tensor":
        """uint8 [..., size, size, 3] to float32 [..., 3, size, size], on the same device."""
        values = pixels.movedim(-1, -3).contiguous().float()
        mean, std = values.new_tensor([self.mean, self.std]).view(2, 3, 1, 1).unbind()
        return values.div_(255).sub_(mean).div_(std)


def get_pipeline(
    name: str, size: int, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> Pipeline:
    """`mean` and `std` are the backbone's own. They apply where the pipeline fixes none."""
    if name not in PIPELINES:
        raise unknown("pipeline", name, PIPELINES)
    if size < 1:
        raise FsbenchError(f"The image size must be at least 1 pixel, not {size}.")
    recipe = PIPELINES[name]
    means, stds = ((float(red), float(green), float(blue)) for red, green, blue in recipe.statistics or (mean, std))
    return Pipeline(name, recipe.version, size, means, stds)
