"""A baseline of Dong, Zhou, Yan and Zuo, "Self-Promoted Supervision for Few-Shot Transformer", ECCV 2022."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

import fsbench
from fsbench_baselines._pretraining import jensen_shannon, published_settings, supervised
from fsbench_baselines.meta_baseline import MetaBaseline, tuner


@dataclass(frozen=True)
class CnnDistill(MetaBaseline):
    """Meta-Baseline, whose first stage also follows the predictions of a ResNet-12."""

    needs_stages = ("distill", "meta_baseline")

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        distill = Distillation(name="distill", teacher="cnn", **published_settings(plan))
        return [supervised(plan, "cnn", backbone="resnet12"), distill, tuner(plan, "distill")]


@dataclass(frozen=True, kw_only=True)
class Distillation(fsbench.SupervisedStage):
    """The supervised stage with the divergence from the teacher's prediction for the same view."""

    weight: NonNegativeFloat = 1

    def extra_loss(self, net: fsbench.Network, views: list[Tensor], logits: Tensor, grid: Tensor) -> Tensor:
        with torch.no_grad():
            taught = net.teacher.heads["classes"](net.teacher.backbone(views[0]))
        return self.weight * jensen_shannon(taught, logits)
