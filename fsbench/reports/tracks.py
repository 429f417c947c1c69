"""Tracks keep apart results whose backbones have seen different amounts of data."""

from collections.abc import Collection

from fsbench.results import Result

BASE, IMAGENET, LARGER = TRACKS = "Base classes only", "ImageNet-1k pre-training", "Larger or unknown pre-training"

FROM_IMAGENET = ("ilsvrc_2012", "mini_imagenet", "tiered_imagenet")
NEAR_IMAGENET = ("cifar_fs", "fc100", "cu_birds", "mscoco")
"""ImageNet-1k has some of their test classes, such as leopard, beaver and banana, and some of CUB's photographs."""


def track_for(pretraining: str) -> str:
    return {"base-classes": BASE, "none": BASE, "imagenet-1k": IMAGENET}.get(pretraining, LARGER)


def pretraining_of(result: Result, datasets: Collection[str]) -> str:
    """As declared, except that base classes count as such only on a benchmark whose `datasets` include theirs."""
    declared, training = result.weights.pretraining, result.weights.training
    if training is None or training.dataset in datasets:
        return declared
    if track_for(declared) != LARGER and training.dataset in FROM_IMAGENET:
        return "imagenet-1k"
    return training.dataset if track_for(declared) == BASE else f"{declared} + {training.dataset}"


def overlap(pretraining: str, dataset: str) -> str:
    """How many of the data set's test classes the pre-training data is known to hold."""
    if track_for(pretraining) == BASE:
        return "none"
    if pretraining not in ("imagenet-1k", "imagenet-21k", "lvd-142m"):  # the last two include the first's classes
        return "unknown"
    if dataset in FROM_IMAGENET:
        return "all"
    if dataset in NEAR_IMAGENET:
        return "some"
    return "none known" if pretraining == "imagenet-1k" else "unknown"
