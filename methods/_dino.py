"""Caron et al., "Emerging Properties in Self-Supervised Vision Transformers", ICCV 2021: eTT's pre-training."""

import math
import random
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import torch
from PIL.Image import Image
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from timm.layers import resample_abs_pos_embed, trunc_normal_
from torch import Tensor, nn
from torch.nn import functional as F

import fsbench


@dataclass(frozen=True, kw_only=True)
class Dino(fsbench.Stage):
    """Self-distillation from a moving average of the network. It reads no labels, and its result is the student."""

    name: str = "dino"
    batch: PositiveInt = 256
    lr: PositiveFloat = 5e-4
    warmup: NonNegativeFloat = 10
    min_lr: NonNegativeFloat = 1e-6
    clip: PositiveFloat | None = 3
    drop_path: Annotated[float, Field(ge=0, lt=1)] = 0.1
    weight_decay: NonNegativeFloat = 0.04
    final_weight_decay: NonNegativeFloat = 0.4
    momentum: fsbench.Share = 0.996
    """Of the teacher, at the start. It rises to 1."""
    local_crops: NonNegativeInt = 8
    hidden: PositiveInt = 2048
    outputs: PositiveInt = 65536

    def small(self) -> Self:
        schedule = replace(self, epochs=10, steps=100, batch=64, warmup=1, momentum=0.98, val_episodes=300, val_every=5)
        return replace(schedule, local_crops=2, hidden=256, outputs=1024, drop_path=0)

    def heads(self, backbone: fsbench.Backbone, classes: int) -> dict[str, nn.Module]:
        head = Head(fsbench.ViT.require(backbone, "DINO").dim, self.hidden, self.outputs)
        if self.local_crops and not hasattr(backbone.net.patch_embed, "proj"):
            raise fsbench.FsbenchError("DINO's local crops need a plain patch embedding. Try --backbone vit_tiny_84.")
        return {"student": head, "teacher": Teacher(deepcopy(backbone), deepcopy(head))}

    def views(self, image: Image, pipeline: fsbench.Pipeline) -> list[Any]:
        """The two global crops as one stack, then the local ones as another."""

        def crop(size: int, area: tuple[float, float], blur: float, solarise: float = 0) -> Any:
            view = fsbench.random_crop(image, size, area)
            view = fsbench.colour_jitter(view, 0.4, 0.4, 0.2, 0.1) if random.random() < 0.8 else view
            return np.asarray(fsbench.distort(view, grey=0.2, blur=blur, solarise=solarise, grey_first=True))

        large = [crop(pipeline.size, (0.4, 1), blur=1), crop(pipeline.size, (0.4, 1), blur=0.1, solarise=0.2)]
        small = [crop(max(16, pipeline.size * 96 // 224), (0.05, 0.4), blur=0.5) for _ in range(self.local_crops)]
        return [np.stack(crops) for crops in (large, small) if crops]

    def loss(self, net: fsbench.Network, batch: fsbench.Batch) -> Tensor:
        student = torch.cat([outputs(net.model, net.heads["student"], crops) for crops in batch.views], 1)
        return distillation_loss(student, net.heads["teacher"](batch.views[0]))

    def update(self, net: fsbench.Network, optimizer: torch.optim.Optimizer, progress: float) -> None:
        left = (1 + math.cos(math.pi * progress)) / 2
        for group in optimizer.param_groups:
            decay = self.final_weight_decay + (self.weight_decay - self.final_weight_decay) * left
            group["weight_decay"] = decay if group["matrices"] else 0
        if progress * self.epochs < 1:
            net.heads["student"].last.grad = None
        optimizer.step()
        net.heads["teacher"].follow(
            [*net.model.parameters(), *net.heads["student"].parameters()], (1 - self.momentum) * left
        )


class Head(nn.Module):
    """An MLP to 256 numbers, and their cosines with the rows of a weight-normalised last layer."""

    def __init__(self, dim: int, hidden: int, outputs: int) -> None:
        super().__init__()
        layers = [nn.Linear(dim, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 256)]
        for layer in layers:
            trunc_normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
        self.mlp = nn.Sequential(layers[0], nn.GELU(), layers[1], nn.GELU(), layers[2])
        self.last = nn.Parameter(nn.Linear(256, outputs, bias=False).weight.detach())

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(self.mlp(features), dim=-1) @ F.normalize(self.last).T


class Teacher(nn.Module):
    centre: Tensor
    total: Tensor
    """The sum of this step's outputs, and last their number. As a buffer, it is averaged over the devices."""

    def __init__(self, backbone: Any, head: Head) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.requires_grad_(False)
        self.register_buffer("centre", torch.zeros(len(head.last)))
        self.register_buffer("total", torch.zeros(len(head.last) + 1))

    @torch.no_grad()
    def forward(self, crops: Tensor) -> Tensor:
        """[B, 2, 3, D, D] → centred outputs [B, 2, K]"""
        raw = outputs(self.backbone.eval(), self.head, crops)
        self.total += F.pad(raw.sum((0, 1)), (0, 1), value=raw.shape[:2].numel())
        return raw - self.centre

    @torch.no_grad()
    def follow(self, student: list[Tensor], rate: float) -> None:
        for own, theirs in zip(self.parameters(), student, strict=True):
            own.lerp_(theirs, rate)
        self.centre.lerp_(self.total[:-1] / self.total[-1], 0.1)
        self.total.zero_()


def outputs(vit: fsbench.ViT, head: nn.Module, crops: Tensor) -> Tensor:
    """[B, V, 3, side, side] → [B, V, K]. For local crops, the position embedding is resampled."""
    net, images = vit.net, crops.flatten(0, 1)
    if images.shape[-1] == vit.image_size:
        tokens = vit.embed(images)
    else:
        grid = net.patch_embed.proj(images)
        prefix = vit.embed(images.new_zeros(1, 3, vit.image_size, vit.image_size))[:, : net.num_prefix_tokens]
        own = net.pos_embed if net.no_embed_class else net.pos_embed[:, net.num_prefix_tokens :]
        positions = resample_abs_pos_embed(own, list(grid.shape[2:]), num_prefix_tokens=0)
        patches = net.norm_pre(net.patch_embed.norm(grid.flatten(2).mT) + positions)
        tokens = torch.cat([prefix.expand(len(images), -1, -1), patches], 1)
    features = vit.transform(tokens)
    with vit.runtime.autocast():
        return head(features).float().unflatten(0, crops.shape[:2])


def distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean cross-entropy from each teacher output [B, 2, K] to the student's [B, V, K] for every other crop."""
    pairs = -(teacher / 0.04).softmax(-1) @ (student / 0.1).log_softmax(-1).mT
    return pairs.mean(0)[~torch.eye(*pairs.shape[1:], dtype=torch.bool, device=pairs.device)].mean()
