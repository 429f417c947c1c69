"""What declares a backbone, and how any timm name becomes such a declaration."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import timm
from torch import nn

from fsbench.data import IMAGENET_MEAN, IMAGENET_STD
from fsbench.errors import FsbenchError
from fsbench.hub import HubPath


@dataclass(frozen=True)
class Architecture:
    summary: str
    build: Callable[..., nn.Module]
    """`build(image_size, **options)` makes the untrained network. With `weights`, it also takes `file=` to load."""
    image_size: int
    pipeline: str = "standard"
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    weights: HubPath | None = None
    pretraining: str = "none"


def from_timm(
    name: str,
    summary: str = "",
    revision: str | None = None,
    pretraining: str = "unknown",
    image_size: int | None = None,
) -> Architecture:
    config = timm.get_pretrained_cfg(name, allow_unregistered=False)
    repo = config.hf_hub_id
    if repo == "timm/":
        repo += f"{config.architecture}.{config.tag}"
    return Architecture(
        summary,
        partial(_build_timm, name, config.fixed_input_size),
        image_size or config.input_size[-1],
        mean=config.mean,
        std=config.std,
        weights=HubPath(repo, revision, "model.safetensors") if repo else None,
        pretraining=pretraining,
    )


def _build_timm(
    name: str, takes_size: bool, image_size: int, drop_path: float | None = None, file: Path | None = None
) -> nn.Module:
    arguments: dict[str, Any] = {"drop_path_rate": drop_path, "img_size": image_size if takes_size else None}
    if file:  # with its own head, because timm loads leniently when the number of classes changes
        arguments |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(file), "custom_load": False}}
    try:
        net = timm.create_model(name, **arguments)
    except TypeError as error:
        if not drop_path:
            raise
        raise FsbenchError(f"{name} has no drop path. Train it with --set all.drop_path=0.") from error
    net.reset_classifier(0)
    return net
