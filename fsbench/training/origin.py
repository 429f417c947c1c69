"""The weights that a recipe's first stages start from."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fsbench.backbones import DEFAULT_BACKBONE, Weights, load_backbone
from fsbench.backbones.catalog import find_architecture
from fsbench.errors import FsbenchError
from fsbench.method import Stage
from fsbench.results.record import RANDOM

PRETRAINED = "pretrained"
SMALL_WIDTH, SMALL_SIZE = 0.25, 32
SMALL_TIMM_SIZE = 64
"""timm's own models cannot be narrowed, and see too little of 32 pixels."""
STATISTICS = {"cifar_fs": {"mean": (0.5071, 0.4866, 0.4409), "std": (0.2009, 0.1984, 0.2023)}}
"""What SUN normalises a data set with, where that is not ImageNet's statistics."""


def takes(backbone: str, option: str) -> bool:
    return option in inspect.signature(find_architecture(backbone).build).parameters


@dataclass(frozen=True)
class Origin:
    backbone: str | None
    init: str | None
    dataset: str
    small: bool
    image_size: int | None
    pipeline: str | None
    options: Mapping[str, Any]
    seed: int

    @property
    def name(self) -> str:
        if self.init in (None, RANDOM, PRETRAINED):
            return self.backbone or DEFAULT_BACKBONE
        return load_backbone(self.backbone, self.init).config.architecture

    @property
    def published(self) -> bool:
        return find_architecture(self.name).weights is not None

    def weights(self, stage: Stage) -> Weights:
        if stage.backbone:  # a network on the side sees the same views as the main one
            main = self.weights(replace(stage, backbone=None, options=())).config
            side = replace(self, backbone=stage.backbone, init=RANDOM, options={}, image_size=main.image_size)
            weights = side.weights(replace(stage, backbone=None))
            shared = {field: getattr(main, field) for field in ("pipeline", "mean", "std")}
            return replace(weights, config=weights.config.model_copy(update=shared))

        options = {**self.options, **dict(stage.options)}
        if self.init not in (None, RANDOM, PRETRAINED):
            return load_backbone(
                self.backbone, self.init, image_size=self.image_size, pipeline=self.pipeline, options=options
            )
        if self.init == PRETRAINED and not self.published:
            raise FsbenchError(f"{self.name} has no published weights. Give --init a checkpoint, or `random`.")
        pretrained = self.published and (self.init == PRETRAINED or (self.init is None and stage.pretrained))
        size, scalable = self.image_size, takes(self.name, "width")
        if self.small:
            size = size or (SMALL_SIZE if scalable else SMALL_TIMM_SIZE)
            options = {"width": SMALL_WIDTH, **options} if scalable else options
        weights = load_backbone(
            self.name, image_size=size, pipeline=self.pipeline, options=options, pretrained=pretrained, seed=self.seed
        )
        own = STATISTICS.get(self.dataset) if weights.config.pipeline == "sun" and not pretrained else None
        return replace(weights, config=weights.config.model_copy(update=own))
