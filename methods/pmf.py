"""Hu, Li, Stühmer, Kim and Hospedales, "Pushing the Limits of Simple Pipelines for Few-Shot Learning", CVPR 2022."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor
from torch.nn import functional as F

import fsbench
from fsbench_baselines._scaled import Scaled
from fsbench_baselines._tuning import norm_layers

DEFAULT_LR = {"all": 1e-5, "norms": 1e-3}


@dataclass(frozen=True)
class PMF(fsbench.ImageMethod):
    """P>M>F: a pretrained, meta-trained backbone, fine-tuned on augmented copies of the support images."""

    trainable: Literal["all", "norms"] = "all"
    """`all` is what the paper describes. `norms`, with the class token and positions, is what its code trains."""
    lr: NonNegativeFloat | None = None
    """By default, the rate that suits `trainable`."""
    steps: NonNegativeInt = 50

    optional_parts = ("scale",)

    def label(self, stages: Sequence[str]) -> str | None:
        return None if "meta_train" in stages else "pmf (P>F)"

    def build(self, backbone: fsbench.Backbone) -> Scaled:
        return Scaled(backbone)

    def adapt(self, model: Scaled, support: fsbench.Support) -> fsbench.Classifier:
        if self.steps:
            self.fine_tune(model, support)
        with torch.set_grad_enabled(model.training):
            return fsbench.nearest_centroid(support, model, model.metric)

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        """M: episodes of the classifier without F."""
        stage = fsbench.EpisodicStage(name="meta_train", method=PMF(steps=0), pretrained=True, crop=0.05, jitter=0.4)
        stage = replace(stage, steps=250, batch=8, accumulate=8, val_episodes=120)
        lr = 2e-4 if plan.dataset == "ilsvrc_2012" else 5e-5
        return [replace(stage, optimizer="sgd", lr=lr, warmup=5, warmup_lr=1e-6, min_lr=1e-6)]

    def fine_tune(self, model: Scaled, support: fsbench.Support) -> None:
        if self.trainable == "all":
            tuned = fsbench.unfreeze(model.backbone)
        else:
            tuned = fsbench.unfreeze([model.backbone.net, *norm_layers(model)], recurse=False)

        def loss() -> Tensor:
            copies = augment(support.inputs) if torch.rand(()) < 0.9 else support.inputs
            plain, augmented = model(torch.cat([support.inputs, copies])).chunk(2)
            return fsbench.episode_loss(model.metric(augmented, fsbench.class_means(plain, support)), support.labels)

        lr = DEFAULT_LR[self.trainable] if self.lr is None else self.lr
        fsbench.fit(loss, torch.optim.Adam(tuned, lr), self.steps)


def augment(x: Tensor) -> Tensor:
    """A flip of the whole batch, then brightness, saturation, contrast and a shift for each normalised image."""
    count, side = len(x), x.shape[-1]
    x = x.flip(-1) if torch.rand(()) < 0.5 else x
    brightness, saturation, contrast = torch.rand(3, count, 1, 1, 1).to(x.device).unbind()
    x = x + (brightness - 0.5)
    x = x.mean(1, keepdim=True).lerp(x, 2 * saturation)
    x = x.mean((1, 2, 3), keepdim=True).lerp(x, 0.5 + contrast)

    reach = int(side / 8 + 0.5)
    rows, columns = (torch.randint(2 * reach + 1, (2, count, 1)) + torch.arange(side)).to(x.device).unbind()
    padded = F.pad(x, [reach] * 4)
    return padded.take_along_dim(rows[:, None, :, None], 2).take_along_dim(columns[:, None, None, :], 3)
