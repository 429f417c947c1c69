"""Dong, Zhou, Yan and Zuo, "Self-Promoted Supervision for Few-Shot Transformer", ECCV 2022: the two shared stages."""

import random
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import torch
from PIL.Image import Image
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

import fsbench
from fsbench_baselines._pretraining import SUN_TEACHER, jensen_shannon


def teacher_and_student(plan: fsbench.Plan) -> list[fsbench.Stage]:
    student = Student(name="student", teacher="teacher", **SUN_TEACHER)
    epochs = 300 if plan.dataset == "tiered_imagenet" else 800
    return [fsbench.SupervisedStage(name="teacher", **SUN_TEACHER), replace(student, epochs=epochs)]


@dataclass(frozen=True, kw_only=True)
class Student(fsbench.SupervisedStage):
    """Meta-training: a new network learns each image's label and, at each token, what the teacher sees there."""

    local_weight: NonNegativeFloat = 0.5
    """λ, the weight of the location-specific loss."""
    k: PositiveInt = 5
    """The number of classes in a token's target."""
    background: NonNegativeInt | None = None
    """Tokens an image that background patch filtration (BGF) takes. By default two fifths: 10 of 25."""
    sca: bool = True
    """Spatial-consistent augmentation. Without it, both networks get one view, augmented as the teacher's were."""
    weak: fsbench.Share = 0.2
    """With SCA, the share of weak views that get RandAugment."""
    strong: fsbench.Share = 0.5
    """With SCA, the share of the student's views that get the colour changes."""
    jsd: NonNegativeFloat = 0
    """The weight of the divergence between the two global predictions."""

    def small(self) -> Self:
        return replace(super().small(), weak=0.1, strong=0.1)

    def heads(self, backbone: fsbench.Backbone, classes: int) -> dict[str, nn.Module]:
        if backbone.dim != backbone.channels:
            raise fsbench.FsbenchError(
                "SUN applies the teacher's head to each token, so the feature must be as wide as a token. "
                "Use another backbone, or --set backbone.pool=mean."
            )
        if self.background:
            blank = torch.zeros(1, 3, backbone.image_size, backbone.image_size)
            if self.background >= (tokens := deepcopy(backbone).eval().feature_map(blank)[0, 0].numel()):
                raise fsbench.FsbenchError(f"student.background must be less than this backbone's {tokens} tokens.")
        return super().heads(backbone, classes) | {"tokens": nn.Linear(backbone.dim, classes + 1)}

    def views(self, image: Image, pipeline: fsbench.Pipeline) -> list[Image]:
        """The student's view, then the teacher's. Geometry comes first, so a token covers the same pixels in both."""
        if not self.sca:
            return super().views(image, pipeline)
        strong = weak = self.crop_of(image, pipeline)
        if random.random() < self.weak:
            strong = weak = fsbench.rand_augment(weak, pipeline)
        if random.random() < self.strong:
            strong = fsbench.distort(fsbench.colour_jitter(weak, 0.4, 0.4, 0.4, 0), blur=0.5, solarise=0.5, grey=0.2)
        return [strong, weak]

    def extra_loss(self, net: fsbench.Network, views: list[Tensor], logits: Tensor, grid: Tensor) -> Tensor:
        with torch.no_grad():
            features, seen = net.teacher.backbone.features_and_map(views[-1])
            head = net.teacher.heads["classes"]
            targets = self.targets(head(seen.flatten(2).mT))
        local = F.cross_entropy(net.heads["tokens"](grid.flatten(2).mT).flatten(0, 1), targets.flatten(0, 1))
        return self.local_weight * local + (self.jsd * jensen_shannon(head(features), logits) if self.jsd else 0)

    def targets(self, logits: Tensor) -> Tensor:
        """The teacher's token logits [B, T, C] → unnormalised targets [B, T, C + 1]. Class C is the background."""
        _, tokens, classes = logits.shape
        count = round(0.4 * tokens) if self.background is None else self.background
        chosen = logits.topk(min(self.k, classes)).indices
        least_sure = logits.amax(-1).topk(count, largest=False).indices
        chosen.scatter_(1, least_sure[..., None].expand(-1, -1, chosen.shape[-1]), classes)
        off = 0.1 / classes
        return logits.new_full((len(logits), tokens, classes + 1), off).scatter_(-1, chosen, 0.9 + off)
