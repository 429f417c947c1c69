"""What a method costs, found by running it on one standard episode."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fsbench.backbones import Backbone, Runtime, Weights, load_backbone
from fsbench.backbones.runtime import seeded
from fsbench.episodes import Episode, FixedProtocol, Sampler
from fsbench.evaluation import machine
from fsbench.evaluation.entries import plan_entries
from fsbench.evaluation.evaluator import Evaluator
from fsbench.evaluation.model import build_model
from fsbench.evaluation.pixels import PixelReader
from fsbench.evaluation.synthetic import synthetic_images
from fsbench.method import FeatureMethod, Method, MethodLike, method_name, settings_of
from fsbench.method.source import harness_hash
from fsbench.nn.counting import counting
from fsbench.progress import note
from fsbench.results import Cost
from fsbench.storage import remembered

STANDARD = FixedProtocol(ways=5, shots=5)


class Audit(Cost):
    """The counts, with the time and memory that one 5w5s episode took, encoding included."""

    image_size: int
    episode_seconds: float
    peak_memory_mb: float
    precision: str
    hardware: str


def audit(
    method: MethodLike,
    backbone: str | nn.Module | None = None,
    *,
    checkpoint: str | Path | None = None,
    stage: str | None = None,
    image_size: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> Audit:
    """Count and time a method. No trained weights are needed, and none are downloaded."""
    runtime = Runtime.choose(device, precision)
    (entry,), options = plan_entries([method], settings, None)
    chosen = entry.method_for("")
    weights = load_backbone(backbone, checkpoint, stage=stage, image_size=image_size, options=options, pretrained=False)
    evaluator = Evaluator(chosen, build_model(chosen, weights, runtime, trained=False), weights.pipeline, runtime)
    data = synthetic_images()
    episode = Sampler(data.pool, STANDARD).episode(0)

    evaluator.inputs(data, episode.support[:1])  # wakes the device
    machine.reset_peak_memory(runtime.device)
    started = time.perf_counter()
    evaluator.logits([episode], evaluator.inputs(data, episode.rows)[None]).cpu()
    return Audit(
        episode_seconds=round(time.perf_counter() - started, 3),
        peak_memory_mb=machine.peak_memory_mb(runtime.device),
        image_size=weights.config.image_size,
        precision=runtime.precision,
        hardware=machine.hardware(runtime.device),
        **count_cost(chosen, weights).model_dump(),
    )


def count_cost(method: Method, weights: Weights) -> Cost:
    """The counts of the plain fp32 path, whatever the device, cache or precision of the run."""
    if not (weights.has_key and method.source):
        return _count(method, weights)
    config = weights.config
    code = [method.source.hash, harness_hash("backbones", "nn", "evaluation")]
    key = ["cost", code, settings_of(method), config.architecture, config.options, config.image_size]
    return Cost(**remembered(key, lambda: _count(method, weights).model_dump()))


def _count(method: Method, weights: Weights) -> Cost:
    """An image method runs on shapes alone, which is far quicker, unless it turns out to need values."""
    if not isinstance(method, FeatureMethod):
        with suppress(RuntimeError, TypeError):
            return _count_on(torch.device("meta"), method, weights)
        note(f"{method_name(method)} branches on values, so counting its cost takes one episode on the CPU.")
    return _count_on(torch.device("cpu"), method, weights)


def _count_on(device: torch.device, method: Method, weights: Weights) -> Cost:
    runtime = Runtime(device)
    model = build_model(method, weights, runtime, trained=False)
    evaluator = Evaluator(method, model, weights.pipeline, runtime)
    data = synthetic_images()
    episode = Sampler(data.pool, STANDARD).episode(0)
    shots, queries = len(episode.support), len(episode.query)
    (image,) = PixelReader(method, data, weights.pipeline, 0).batches([[0]], device)

    backbone = next((each for each in model.modules() if isinstance(each, Backbone)), None)
    with counting() as plain, torch.no_grad():
        if backbone:
            backbone(image.reshape(-1, *image.shape[-3:])[:1])
    with counting() as encoding:
        example = evaluator.encode(image)[0]
    with seeded(0):
        inputs = _variations(example, episode)
        with counting() as adapting:
            classifier = evaluator.adapt([episode], inputs[None, :shots], alone=True)
        with counting() as querying, torch.no_grad():
            classifier(inputs[shots:])
    return Cost(
        backbone_params=sum(each.numel() for each in (backbone or model).parameters()),
        trainable_params=adapting.trainable,
        backbone_macs=plain.macs or encoding.macs,
        adapt_macs=shots * encoding.macs + adapting.macs,
        query_macs=encoding.macs + querying.macs // queries,
        uncounted=list(method.uncounted) or sorted(encoding.unseen | adapting.unseen | querying.unseen),
    )


def _variations(example: torch.Tensor, episode: Episode) -> torch.Tensor:
    """Inputs for a whole episode, like the one that was encoded."""
    copies = example.expand(len(episode.rows), *example.shape)
    if not example.is_floating_point():
        return copies.clone()
    return copies * (0.5 + torch.rand(copies.shape, device=example.device))
