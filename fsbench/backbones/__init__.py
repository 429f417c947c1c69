"""timm models, checkpoints and fast execution."""

from fsbench.backbones.backbone import Backbone
from fsbench.backbones.catalog import BACKBONES, DEFAULT_BACKBONE
from fsbench.backbones.checkpoint import CheckpointConfig, learned_parts, load_parts, save_checkpoint
from fsbench.backbones.loading import Weights, load_backbone
from fsbench.backbones.runtime import Runtime
from fsbench.backbones.views import frozen_copy, unfreeze, view
from fsbench.backbones.vit import ViT

__all__ = [
    "BACKBONES",
    "DEFAULT_BACKBONE",
    "Backbone",
    "CheckpointConfig",
    "Runtime",
    "ViT",
    "Weights",
    "frozen_copy",
    "learned_parts",
    "load_backbone",
    "load_parts",
    "save_checkpoint",
    "unfreeze",
    "view",
]
