"""`fsbench check`: whether a method keeps the rules, tried on a tiny model."""

import copy
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsbench.backbones import Runtime, Weights, load_backbone
from fsbench.backbones.checkpoint import state_hash
from fsbench.episodes import Episode
from fsbench.errors import FsbenchError
from fsbench.evaluation.entries import plan_entries
from fsbench.evaluation.evaluator import Evaluator
from fsbench.evaluation.model import build_model
from fsbench.evaluation.synthetic import CLASSES, IMAGES, synthetic_images, tiny_resnet, tiny_vit
from fsbench.method import Method, MethodLike


@dataclass(frozen=True)
class Finding:
    rule: str
    fault: str | None
    """None if the method keeps the rule."""


class _BrokenRuleError(Exception):
    pass


def check(method: MethodLike, backbone: str | None = None, settings: Mapping[str, Any] | None = None) -> list[Finding]:
    """Try each rule with random weights: on `backbone`, or on a tiny ViT and a tiny ResNet, if the method takes it."""
    (entry,), options = plan_entries([method], settings, None)
    chosen = entry.method_for("")
    faults: dict[str, str | None] = {}
    refusals = []
    for weights in _candidates(backbone, options):
        try:
            pair = [_fresh_evaluator(chosen, weights) for _ in range(2)]
        except Exception as error:
            refusals.append(_describe(error, chosen))
            continue
        for rule, trial in _rules(*pair).items():
            faults[rule] = faults.get(rule) or _fault(trial, chosen)
    if not faults:
        raise FsbenchError(f"{refusals[0]} If it needs another backbone, name one with --backbone.")
    return [Finding(rule, fault) for rule, fault in faults.items()]


def _rules(evaluator: Evaluator, twin: Evaluator) -> dict[str, Callable[[], None]]:
    weights_before = state_hash(evaluator.model.state_dict())
    first, other = _episode(0, [1, 3, 2], first_class=0), _episode(1, [2, 1, 1, 2, 1, 1], first_class=2)

    def any_ways_and_shots() -> None:
        for episode in (first, other):
            _logits(evaluator, episode)

    def one_shot() -> None:
        _logits(evaluator, _episode(2, [1, 1], first_class=5))

    def repeatable() -> None:
        _logits(evaluator, first)
        _require_equal(_logits(evaluator, first), _logits(evaluator, first), "Two runs of one episode")

    def stateless() -> None:
        alone = _logits(twin, other)
        _require_equal(alone, _logits(evaluator, other), "An episode run first, and run after others,")
        _logits(twin, first)
        _require_equal(alone, _logits(twin, other), "An episode run before and after another")

    def independent_queries() -> None:
        crowd = replace(first, query=np.arange(IMAGES // 2, CLASSES * IMAGES, 5))  # of other classes too, so ambiguous
        whole = _logits(evaluator, crowd)
        swapped = replace(crowd, query=np.where(np.arange(len(whole)) % 2, first.query[0], crowd.query))
        _require_equal(whole[::2], _logits(evaluator, swapped)[::2], "Queries with different companions")
        backwards = _logits(evaluator, replace(crowd, query=crowd.query[::-1])).flip(0)
        if not _gap(whole, backwards):  # or else it draws random numbers for each place, and a lone query gets others
            alone = _logits(evaluator, replace(crowd, query=crowd.query[-1:]))
            _require_equal(whole[-1:], alone, "A query alone and in company")

    def independent_encoding() -> None:
        data = synthetic_images()
        together, apart = evaluator.inputs(data, first.query), evaluator.inputs(data, first.query[:2])
        _require_equal(together[:2], apart, "Features made in different batches")

    def independent_episodes() -> None:
        batch = [first, _episode(3, [3, 1, 2], first_class=4)]
        together = evaluator.logits(batch, torch.stack([evaluator.inputs(synthetic_images(), e.rows) for e in batch]))
        _require_equal(
            torch.stack([_logits(evaluator, each) for each in batch]), together, "Episodes alone and batched"
        )

    def unchanged_weights() -> None:
        if state_hash(evaluator.model.state_dict()) != weights_before:
            raise _BrokenRuleError(
                "The master weights changed. Train only what fsbench.unfreeze or fsbench.attach return."
            )

    rules: dict[str, Callable[[], None] | None] = {
        "handles variable ways and shots": any_ways_and_shots,
        "handles one shot": one_shot,
        "gives the same result for the same seed": repeatable,
        "carries no state between episodes": stateless,
        "predicts each query on its own": None if evaluator.method.transductive else independent_queries,
        "encodes each image on its own": independent_encoding,
        "treats each episode of a batch on its own": independent_episodes if evaluator.batched else None,
        "leaves the backbone unchanged": unchanged_weights,
    }
    return {rule: trial for rule, trial in rules.items() if trial}


def _fresh_evaluator(method: Method, weights: Weights) -> Evaluator:
    """The method's file is run again, so two evaluators share no state even at its top level."""
    cls, method = type(method), copy.deepcopy(method)
    if cls.source:
        file, names = cls.source.files[0], vars(sys.modules[cls.__module__]).copy()
        exec(compile(file.read_bytes(), file, "exec"), names)
        method = names.get(cls.__qualname__, cls)(**{each.name: getattr(method, each.name) for each in fields(method)})
    return Evaluator(method, build_model(method, weights, Runtime(), trained=False), weights.pipeline, Runtime())


def _candidates(backbone: str | None, options: Mapping[str, Any]) -> Iterator[Weights]:
    if backbone:
        yield load_backbone(backbone, options=options, pretrained=False)
    else:
        for make in (tiny_vit, tiny_resnet):
            yield load_backbone(make(), image_size=32, options=options)


def _episode(index: int, shots: Sequence[int], first_class: int) -> Episode:
    labels, query_labels = np.arange(len(shots)).repeat(shots), np.tile(np.arange(len(shots)), 2)
    support = (first_class + labels) * IMAGES + np.arange(len(labels))
    query = (first_class + query_labels + 1) * IMAGES - 1 - np.arange(len(query_labels)) // len(shots)
    return Episode(index, [first_class + label for label in range(len(shots))], support, labels, query, query_labels)


def _logits(evaluator: Evaluator, episode: Episode) -> Tensor:
    (logits,) = evaluator.logits([episode], evaluator.inputs(synthetic_images(), episode.rows)[None])
    if not logits.isfinite().all():
        raise _BrokenRuleError("The logits are not finite.")
    return logits


def _gap(expected: Tensor, found: Tensor) -> float:
    """The largest difference beyond rounding, or 0. One huge value, such as a mask, excuses no other."""
    sizes, gaps = expected.double().abs(), (expected.double() - found.double()).abs()
    return gaps.where(~(gaps <= 1e-4 * sizes + 1e-4 * sizes.quantile(0.5) + 1e-6), 0).max().item()


def _require_equal(expected: Tensor, found: Tensor, what: str) -> None:
    if gap := _gap(expected, found):
        raise _BrokenRuleError(f"{what} differ by up to {gap:.2g}.")


def _fault(trial: Callable[[], None], method: Method) -> str | None:
    try:
        trial()
    except Exception as error:
        return _describe(error, method)
    return None


def _describe(error: Exception, method: Method) -> str:
    if isinstance(error, _BrokenRuleError | FsbenchError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own_file = inspect.getfile(type(method).adapt)
    frame = [frames[-1], *(each for each in frames if each.filename == own_file)][-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
