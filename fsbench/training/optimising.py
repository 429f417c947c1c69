"""One optimiser step: the schedule, the passes over a batch, and the average over devices."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed

from fsbench.backbones import Runtime
from fsbench.data import Pipeline
from fsbench.errors import FsbenchError
from fsbench.evaluation.workers import ALONE, Workers
from fsbench.method import Batch, Network, Stage
from fsbench.training.batches import Portion, seed_all


def learning_rate(stage: Stage, epoch: float) -> float:
    if stage.lr_changes == "epoch":
        epoch = math.floor(epoch + 1e-9)
    if epoch < stage.warmup:
        return stage.warmup_lr + (stage.lr - stage.warmup_lr) * epoch / stage.warmup
    if stage.schedule == "cosine":
        done = (epoch - stage.warmup) / (stage.epochs - stage.warmup)
        return stage.min_lr + (stage.lr - stage.min_lr) * (1 + math.cos(math.pi * done)) / 2
    passed = sum(epoch >= milestone for milestone in stage.milestones) if stage.schedule == "step" else 0
    return stage.lr * stage.decay**passed


class Stepper:
    def __init__(
        self, stage: Stage, net: Network, pipeline: Pipeline, runtime: Runtime, workers: Workers = ALONE
    ) -> None:
        self.stage, self.net, self.pipeline, self.runtime, self.workers = stage, net, pipeline, runtime, workers
        self.weights = [weight for weight in net.parameters() if weight.requires_grad]
        if not self.weights:
            raise FsbenchError(f"Stage {stage.name} has no weights to train. Set {stage.name}.freeze_backbone=false.")
        self.optimizer = self._optimizer()
        on_gpus = workers.count > 1 and runtime.device.type == "cuda"
        self.group: Any = distributed.new_group(backend="nccl") if on_gpus else None
        net.train()
        net.backbone.train(not stage.freeze_backbone)

    def step(self, portions: Sequence[Portion], progress: float) -> float:
        """Train on a batch and return its loss. If that or a gradient is not finite, return NaN and update nothing."""
        lr = learning_rate(self.stage, progress * self.stage.epochs)
        for group in self.optimizer.param_groups:
            group["lr"] = lr * group["factor"]
        self.optimizer.zero_grad()
        loss = torch.zeros((), device=self.runtime.device)
        for portion in portions:
            loss += self._pass(portion, progress)
        if self.workers.count > 1:
            self._average(loss)
        norm = torch.nn.utils.get_total_norm([each.grad for each in self.weights if each.grad is not None])
        if not (loss + norm).isfinite():
            return math.nan
        if self.stage.clip:
            torch.nn.utils.clip_grads_with_norm_(self.weights, self.stage.clip, norm)
        self.stage.update(self.net, self.optimizer, progress)
        return loss.item()

    def _pass(self, portion: Portion, progress: float) -> Tensor:
        device = self.runtime.device
        seed_all(portion.seed)
        self.runtime.seed(torch.initial_seed())
        views = [self.pipeline.normalise(each.to(device, non_blocking=True)) for each in portion.pixels]
        loss = portion.weight * self.stage.loss(
            self.net, Batch(views, portion.labels.to(device), portion.episodes, progress)
        )
        if not loss.requires_grad:
            raise FsbenchError(
                f"The loss of stage {self.stage.name} depends on no trainable weight. "
                "Episodic training needs `encode` and `adapt` to keep their gradients."
            )
        loss.backward()
        return loss.detach()

    def _average(self, loss: Tensor) -> None:
        """Sum the weighted losses and gradients over the devices, and average buffers such as running statistics."""
        used = torch.tensor([float(each.grad is not None) for each in self.weights], device=loss.device)
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in self.weights]
        buffers = [each for each in self.net.buffers() if each.is_floating_point()]
        tensors = [loss, used, *gradients, *buffers]
        flat = torch.cat([each.flatten() for each in tensors])
        distributed.all_reduce(flat, group=self.group)
        for tensor, summed in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):
            tensor.copy_(summed.view(tensor.shape))
        for buffer in buffers:
            buffer /= self.workers.count
        for weight, gradient, users in zip(self.weights, gradients, used.tolist(), strict=True):
            weight.grad = gradient if users else None

    def _optimizer(self) -> torch.optim.Optimizer:
        """Four groups: the backbone's matrices and its vectors, then the same of the other weights."""
        stage, inside = self.stage, set(self.net.backbone.parameters())
        groups = [
            {
                "params": [each for each in self.weights if (each in inside, each.ndim > 1) == (backbone, matrices)],
                "factor": 1 if backbone else (stage.parts_lr or stage.lr) / stage.lr,
                "matrices": matrices,
            }
            for backbone in (True, False)
            for matrices in (True, False)
        ]
        shared: dict[str, Any] = {"lr": stage.lr, "weight_decay": stage.weight_decay}
        if stage.optimizer in ("sgd", "nesterov"):
            return torch.optim.SGD(groups, momentum=0.9, nesterov=stage.optimizer == "nesterov", **shared)
        kind = torch.optim.AdamW if stage.optimizer == "adamw" else torch.optim.Adam
        return kind(groups, fused=self.runtime.tuned, **shared)
