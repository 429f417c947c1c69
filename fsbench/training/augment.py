"""Augmentation. Single images go through Pillow, drawing from `random`; erasing works on a batch, on its device."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from pydantic import Field
from timm.data.auto_augment import rand_augment_transform
from torch import Tensor
from torchvision.transforms.functional import adjust_hue

from fsbench.data import Pipeline
from fsbench.method.stage import Share, Stage

Transform = Callable[[Image.Image], Image.Image]


def random_crop(
    image: Image.Image,
    size: int,
    area: tuple[float, float] = (0.08, 1),
    resample: Image.Resampling = Image.Resampling.BICUBIC,
    rng: Any = random,
) -> Image.Image:
    """A box with that range of shares of the `area` and an aspect of 3/4 to 4/3, resized. Half are flipped."""
    for _ in range(10):
        width, height = _random_box(image.width * image.height * rng.uniform(*area), 4 / 3, rng)
        if 0 < width <= image.width and 0 < height <= image.height:
            break
    else:
        width, height = image.size
    left, top = int(rng.random() * (image.width - width + 1)), int(rng.random() * (image.height - height + 1))
    crop = image.crop((left, top, left + width, top + height)).resize((size, size), resample)
    return ImageOps.mirror(crop) if rng.random() < 0.5 else crop


def _random_box(area: float, most_oblong: float, rng: Any = random) -> tuple[int, int]:
    aspect = most_oblong ** rng.uniform(-1, 1)
    return round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))


def rand_augment(image: Image.Image, pipeline: Pipeline) -> Image.Image:
    """timm's `rand-m9-mstd0.5-inc1`. What moves into the frame is the pipeline's mean colour."""
    for operation in random.choices(_operations(pipeline.mean), k=2):
        image = operation(image)
    return image


@cache
def _operations(mean: tuple[float, float, float]) -> list[Transform]:
    style = {"img_mean": tuple(round(255 * each) for each in mean), "interpolation": Image.Resampling.BICUBIC}
    return rand_augment_transform("rand-m9-mstd0.5-inc1", style).ops


def colour_jitter(image: Image.Image, brightness: float, contrast: float, saturation: float, hue: float) -> Image.Image:
    """The four changes in random order, each by up to its amount."""
    changes = [
        (ImageEnhance.Brightness, brightness),
        (ImageEnhance.Contrast, contrast),
        (ImageEnhance.Color, saturation),
        (None, hue),
    ]
    for enhancer, amount in random.sample(changes, 4):
        if amount:
            change = random.uniform(-amount, amount)
            image = enhancer(image).enhance(1 + change) if enhancer else adjust_hue(image, change)
    return image


def distort(image: Image.Image, *, grey: float, blur: float, solarise: float, grey_first: bool = False) -> Image.Image:
    """Gaussian blur of radius 0.1 to 2, solarisation and greyscale, each with its probability. No pixel moves."""
    changes: list[tuple[float, Transform]] = [
        (blur, lambda each: each.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))),
        (solarise, ImageOps.solarize),
    ]
    changes.insert(0 if grey_first else 2, (grey, lambda each: each.convert("L").convert("RGB")))
    for probability, change in changes:
        if random.random() < probability:
            image = change(image)
    return image


def erase(images: Tensor, probability: float) -> Tensor:
    """Normalised images [B, 3, D, D], each of which has, with that probability, a box of noise over 2 to 33% of it."""
    size = images.shape[-1]
    boxes = torch.zeros(len(images), 4, dtype=torch.long)
    for index in range(len(images)):
        for _ in range(10 if random.random() < probability else 0):
            width, height = _random_box(size**2 * random.uniform(0.02, 1 / 3), 1 / 0.3)
            if width < size and height < size:
                left, top = random.randint(0, size - width), random.randint(0, size - height)
                boxes[index] = torch.tensor([left, top, left + width, top + height])
                break
    chosen = boxes.any(1).nonzero()[:, 0]
    corners, places = boxes[chosen, :, None].to(images.device), torch.arange(size, device=images.device)
    columns, rows = ((corners[:, :2] <= places) & (places < corners[:, 2:])).unbind(1)
    originals = images[chosen]
    erased = torch.where(rows[:, None, :, None] & columns[:, None, None], torch.randn_like(originals), originals)
    return images.index_copy(0, chosen.to(images.device), erased)


@dataclass(frozen=True, kw_only=True)
class AugmentedStage(Stage):
    """A stage with one view of each image, made by the usual augmentations."""

    crop: Annotated[float, Field(gt=0, le=1)] | None = None
    """The smallest share of the area in a random resized crop, with a flip. `none`: the evaluation pipeline's crop."""
    jitter: Share = 0
    """The largest change of brightness, contrast and saturation."""
    randaugment: Share = 0
    """The share of images that get RandAugment."""

    def crop_of(self, image: Image.Image, pipeline: Pipeline) -> Image.Image:
        return (
            random_crop(image, pipeline.size, (self.crop, 1)) if self.crop else Image.fromarray(pipeline.pixels(image))
        )

    def views(self, image: Image.Image, pipeline: Pipeline) -> list[Image.Image]:
        image = self.crop_of(image, pipeline)
        if self.jitter:
            image = colour_jitter(image, self.jitter, self.jitter, self.jitter, 0)
        return [rand_augment(image, pipeline) if random.random() < self.randaugment else image]
