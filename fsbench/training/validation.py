"""Validation on episodes of the validation classes."""

from dataclasses import dataclass
from statistics import fmean

from torch import nn

from fsbench.backbones import frozen_copy
from fsbench.data import ImageSet
from fsbench.episodes import Protocol, Sampler
from fsbench.evaluation import Evaluator
from fsbench.method import FeatureMethod, Stage
from fsbench.nn.prototypes import nearest_centroid
from fsbench.nn.support import Classifier, Support
from fsbench.training.optimising import Stepper

SEED = 2**31
"""The same for every run. Evaluation's default is another, so an epoch is not scored on the episodes that chose it."""


@dataclass(frozen=True)
class Validation:
    data: ImageSet
    protocol: Protocol


class _Centroids(FeatureMethod):
    name = "validation"
    batched = True

    def adapt(self, model: nn.Module, support: Support) -> Classifier:
        return nearest_centroid(support)


def validate(stage: Stage, stepper: Stepper, validation: Validation) -> float:
    """The mean accuracy, in percent."""
    model = frozen_copy(stepper.net.model, stepper.runtime)
    evaluator = Evaluator(stage.method or _Centroids(), model, stepper.pipeline, stepper.runtime)
    episodes = Sampler(validation.data.pool, validation.protocol, SEED).episodes(stage.val_episodes)
    return fmean(evaluator.accuracies(validation.data, episodes))
