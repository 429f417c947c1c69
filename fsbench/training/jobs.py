"""A stage with everything that decides its weights."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fsbench.backbones import (
    Backbone,
    CheckpointConfig,
    Runtime,
    Weights,
    frozen_copy,
    learned_parts,
    load_backbone,
    load_parts,
    save_checkpoint,
)
from fsbench.backbones.checkpoint import STAGES
from fsbench.backbones.runtime import seeded
from fsbench.data import ImageSet
from fsbench.episodes import Protocol
from fsbench.errors import FsbenchError
from fsbench.mappings import under
from fsbench.method import Method, Network, Stage, settings_of
from fsbench.method.source import harness_hash
from fsbench.results.record import RANDOM, Training
from fsbench.storage import digest
from fsbench.training.origin import takes
from fsbench.training.validation import Validation

VERSION = 1
"""Of the loop, the batches and the augmentations. Raise it when a change to them changes the weights."""
STRUCTURE = ("name", "method", "start", "teacher", "backbone", "options", "pretrained")
"""The fields of a stage that make the recipe what it is, and are not settings."""
HEADS = "heads."


def stage_settings(stage: Stage) -> dict[str, Any]:
    values = settings_of(stage)
    return {each.name: values[each.name] for each in fields(stage) if each.name not in STRUCTURE}


@dataclass(frozen=True)
class Job:
    stage: Stage
    data: ImageSet
    protocol: Protocol | None
    """Of the training episodes, in an episodic stage."""
    validation: Validation | None
    start: "Job | Weights"
    teacher: "Job | None"
    seed: int
    precision: str
    run: dict[str, Any]
    """What the user asked `train` for, as the fields of `Training`."""

    @property
    def steps(self) -> int:
        """In an epoch."""
        episode = self.protocol.min_images * getattr(self.protocol, "ways", 5) if self.protocol else 1
        return self.stage.steps or max(1, len(self.data.pool) // (self.stage.batch * episode))

    @property
    def total(self) -> int:
        return int(min(self.stage.epochs * self.steps, self.run["max_steps"] or math.inf))

    @property
    def origin(self) -> Weights:
        return self.start.origin if isinstance(self.start, Job) else self.start

    @property
    def from_scratch(self) -> bool:
        return (self.origin.info.source, self.origin.config.pretraining) == (RANDOM, "none")

    @cached_property
    def facts(self) -> dict[str, Any]:
        """All that decides the weights, except the seed. The stage's name does not, so recipes can share it."""
        origin, validation = self.origin, self.validation
        return {
            **stage_settings(self.stage),
            "code": [VERSION, *(_code(each) for each in (self.stage, self.stage.method) if each)],
            "method settings": self.stage.method and settings_of(self.stage.method),
            "total steps": self.total,
            "precision": self.precision,
            "data": [self.data.pool.fingerprint, self.data.inverted, self.protocol and self.protocol.name],
            "validation": validation and [validation.data.pool.fingerprint, validation.protocol.name],
            "backbone": origin.config.model_dump(mode="json", exclude={"training", "recipe", "training_classes"}),
            "init": RANDOM if self.from_scratch else origin.info.hash,
            "earlier stages": [
                digest(each.facts) if isinstance(each, Job) else None for each in (self.start, self.teacher)
            ],
        }

    @property
    def key(self) -> str:
        """For sharing the finished stage. A run's own folder goes by `facts`, so it resumes after an upgrade."""
        return digest(self.facts, self.seed, harness_hash("backbones", "nn", "method", "training"))

    @property
    def earlier(self) -> list["Job"]:
        """Every job that this one needs, at any remove."""
        direct = [each for each in (self.teacher, self.start) if isinstance(each, Job)]
        return [job for each in direct for job in (*each.earlier, each)]

    @property
    def shareable(self) -> bool:
        """Code from a script or a notebook has no hash, so the key does not decide what it does."""
        jobs = [*self.earlier, self]
        return all(each.source for job in jobs for each in (job.stage, job.stage.method) if each)

    def config(self, snapshot: str = "") -> CheckpointConfig:
        """Of the stage's checkpoint, or of a snapshot such as `epoch-10`."""
        before, origin = self.start.config() if isinstance(self.start, Job) else self.start.config, self.origin
        training = Training(
            **self.run,
            stage=f"{self.stage.name}/{snapshot}".rstrip("/"),
            dataset=self.data.name,
            seed=self.seed,
            recipe=digest(self.facts, snapshot),
            init=origin.info.source,
        )
        stages = {
            job.stage.name: stage_settings(job.stage) | {"total_steps": job.total} for job in (*self.earlier, self)
        }
        init = origin.info.model_dump(mode="json", include={"source", "revision", "hash"})
        pretraining = "base-classes" if before.pretraining == "none" else before.pretraining
        if pretraining == "base-classes" and before.training and before.training.dataset != self.data.name:
            pretraining = f"base classes of {before.training.dataset}"
        changes = {
            "pretraining": pretraining,
            "stages": [*before.stages, self.stage.name],
            "training": training,
            "recipe": {"stages": stages, "init": init, "precision": self.precision},
            "training_classes": sorted({*before.training_classes, *self.data.pool.classes}),
        }
        return before.model_copy(update=changes)

    def folder(self, out: Path) -> Path:
        return out / STAGES / self.stage.name

    def save(self, net: Network, folder: Path, snapshot: str = "") -> None:
        parts = learned_parts(net.model) | (net.heads.state_dict(prefix=HEADS) if self.stage.keeps_heads else {})
        save_checkpoint(folder / snapshot, self.config(snapshot), net.backbone.net.state_dict(), parts)

    def rehearse(self) -> None:
        """Build the network and drop it, so that a stage which cannot use the backbone fails before any is trained."""
        self.build(self.origin, Runtime(), None)

    def network(self, out: Path, runtime: Runtime) -> Network:
        """The network before its first step. The stages that it needs are finished, in `out`."""
        start = load_backbone(checkpoint=self.start.folder(out)) if isinstance(self.start, Job) else self.start
        teacher = None
        if self.teacher:
            finished = load_backbone(checkpoint=self.teacher.folder(out))
            teacher = self.teacher.build(finished, runtime, None)
            teacher.heads.load_state_dict(under(HEADS, finished.parts))
            teacher = frozen_copy(teacher, runtime)
        net = self.build(start, runtime, teacher)
        for weight in net.parameters():
            if runtime.tuned and weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        return net.to(runtime.device)

    def build(self, weights: Weights, runtime: Runtime, teacher: Network | None) -> Network:
        stage, backbone = self.stage, self._backbone(weights)
        backbone.runtime = runtime
        backbone.requires_grad_(not stage.freeze_backbone)
        names = backbone.state_dict().keys()
        with seeded(self.seed + 1):
            model = stage.method.build(backbone) if stage.method else backbone
            net = Network(model, nn.ModuleDict(stage.heads(backbone, len(self.data.pool.classes))), teacher)
        if net.backbone.state_dict().keys() != names:
            raise FsbenchError(
                f"`build` changed the backbone's own layers, so stage {stage.name}'s weights could not be loaded. "
                "Return a module that holds the backbone and, beside it, the learned parts."
            )
        shapes = {name: each.shape for name, each in weights.parts.items()}
        if all(shapes.get(name) == each.shape for name, each in learned_parts(model).items()):
            load_parts(model, weights.parts)
        return net

    def _backbone(self, weights: Weights) -> Backbone:
        """A new backbone with these weights, and the stage's drop path."""
        config, options = weights.config, dict(weights.config.options)
        if self.stage.drop_path and takes(config.architecture, "drop_path"):
            options["drop_path"] = self.stage.drop_path
        backbone = load_backbone(config.architecture, RANDOM, image_size=config.image_size, options=options).backbone
        backbone.load_state_dict(weights.backbone.state_dict())
        return backbone


def _code(item: Stage | Method) -> str:
    return item.source.hash if item.source else type(item).__qualname__
