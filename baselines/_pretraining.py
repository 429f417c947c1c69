"""What the recipes that begin with base-class classification share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

import fsbench

CONVNETS = ("resnet12", "conv4")
_SHARED: dict[str, Any] = {"crop": 0.08, "lr_changes": "epoch", "val_every": 5}
SUN_TEACHER: dict[str, Any] = _SHARED | {"epochs": 300, "batch": 512, "lr": 5e-4, "weight_decay": 0.05}
SUN_TEACHER |= {"warmup": 5, "warmup_lr": 1e-6, "drop_path": 0.5, "randaugment": 1, "erasing": 0.25}


def published_settings(plan: fsbench.Plan, backbone: str | None = None) -> dict[str, Any]:
    """For a supervised stage: Meta-Baseline's on its convolutional networks, and those of SUN's teacher elsewhere."""
    if (backbone or plan.backbone) not in CONVNETS:
        return SUN_TEACHER
    large = plan.dataset == "tiered_imagenet"
    length = {"epochs": 120, "batch": 512, "milestones": (40, 80)} if large else {"epochs": 100, "milestones": (90,)}
    return _SHARED | length | {"optimizer": "sgd", "lr": 0.1, "weight_decay": 5e-4, "schedule": "step"}


def supervised(plan: fsbench.Plan, name: str = "supervised", **structure: Any) -> fsbench.Stage:
    return fsbench.SupervisedStage(name=name, **structure, **published_settings(plan, structure.get("backbone")))


def jensen_shannon(first: Tensor, second: Tensor) -> Tensor:
    """The mean of ½KL(p‖m) + ½KL(q‖m), where p and q are the softmaxes of logits [B, classes] and m = (p + q)/2."""
    log_p, log_q = first.log_softmax(-1), second.log_softmax(-1)
    log_m = torch.logaddexp(log_p, log_q) - first.new_tensor(2).log()
    return torch.stack(
        [F.kl_div(log_m, each, reduction="batchmean", log_target=True) for each in (log_p, log_q)]
    ).mean()
