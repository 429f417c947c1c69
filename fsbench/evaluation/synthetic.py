"""A small made-up data set and tiny networks, for running a method when its accuracy does not matter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from timm.models import ResNet, VisionTransformer
from timm.models.resnet import BasicBlock
from torch import nn

from fsbench.backbones.runtime import seeded
from fsbench.data import ImageSet
from fsbench.episodes import ID_BYTES, Pool

CLASSES, IMAGES, SIDE = 8, 20, 32


@dataclass(frozen=True)
class _Pixels:
    values: NDArray[np.uint8]

    def image(self, row: int) -> Image.Image:
        return Image.fromarray(self.values[row])


@cache
def synthetic_images() -> ImageSet:
    """Each class is a pattern of coloured squares under noise."""
    random = np.random.RandomState(0)
    patterns = random.uniform(0, 160, (CLASSES, 4, 4, 3)).repeat(IMAGES, 0).repeat(SIDE // 4, 1).repeat(SIDE // 4, 2)
    store: Any = _Pixels((patterns + random.uniform(0, 95, patterns.shape)).astype(np.uint8))
    ids = random.randint(0, 256, (CLASSES * IMAGES, ID_BYTES), dtype=np.uint8)
    return ImageSet("synthetic", "test", Pool(tuple(map(str, range(CLASSES))), (IMAGES,) * CLASSES, ids), store)


def tiny_vit(**options: Any) -> nn.Module:
    shape = {"img_size": SIDE, "patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 2, "num_classes": 0}
    return _lively(lambda: VisionTransformer(**shape | options))


def tiny_resnet() -> nn.Module:
    return _lively(
        lambda: ResNet(BasicBlock, (1, 1, 1, 1), num_classes=0, channels=(8, 8, 16, 32), zero_init_last=False)
    )


def _lively(make: Callable[[], nn.Module]) -> nn.Module:
    """Seeded weights, large enough that different images get clearly different features."""
    with seeded(0):
        net = make()
        for layer in net.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return net
