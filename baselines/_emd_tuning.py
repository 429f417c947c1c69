"""DeepEMD's episodic stage. It is one-shot, whatever the protocol, because the structured FC layer has no gradient."""

import random
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from PIL import Image, ImageOps
from pydantic import Field

import fsbench
from fsbench_baselines._crops import grid_crops


@dataclass(frozen=True, kw_only=True)
class EmdTuning(fsbench.EpisodicStage):
    shots: Annotated[int, Field(ge=1, le=1)] = 1

    def small(self) -> Self:
        return replace(super().small(), epochs=1, steps=300, queries=3, val_episodes=50)

    def views(self, image: Image.Image, pipeline: fsbench.Pipeline) -> list[Any]:
        """Each grid's crops are 1 to 3 cells wide, and each crop is flipped half the time."""
        if getattr(self.method, "nodes", None) != "grid":
            return super().views(image, pipeline)
        crops = [crop for cells in (2, 3) for crop in grid_crops(image, pipeline.size, cells, random.uniform(1, 3))]
        return [np.stack([np.asarray(ImageOps.mirror(crop) if random.random() < 0.5 else crop) for crop in crops])]


def emd_tuner(method: fsbench.Method, start: str) -> fsbench.Stage:
    return EmdTuning(
        name="deepemd",
        method=method,
        start=start,
        steps=50,
        optimizer="nesterov",
        lr=5e-4,
        weight_decay=5e-4,
        schedule="step",
        milestones=tuple(range(10, 100, 10)),
        decay=0.5,
        drop_path=0.5,
        crop=0.08,
    )
