"""The prototype head. Every function also takes a leading episode dimension."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fsbench.nn.support import Support

Metric = Callable[[Tensor, Tensor], Tensor]
"""Features [Q, d] and prototypes [N, d] → logits [Q, N]"""


def class_means(features: Tensor, support: Support) -> Tensor:
    """One row for each support image, [S, ...] → [ways, ...]"""
    members = (support.labels.unsqueeze(-2) == torch.arange(support.ways, device=features.device)[:, None]).float()
    rows = features.reshape(*support.labels.shape, -1)
    means = members @ rows / members.sum(-1, keepdim=True)
    return means.reshape(*members.shape[:-1], *features.shape[support.labels.ndim :])


def cosine(features: Tensor, prototypes: Tensor) -> Tensor:
    return features @ F.normalize(prototypes, dim=-1).mT / features.norm(dim=-1, keepdim=True).clamp_min(1e-12)


def scaled_cosine(features: Tensor, prototypes: Tensor) -> Tensor:
    return 10 * cosine(features, prototypes)


def euclidean(features: Tensor, prototypes: Tensor) -> Tensor:
    """Minus the squared distance."""
    centre = prototypes.mean(-2, keepdim=True)  # keeps the three terms small, so that little cancels
    x, p = features - centre, prototypes - centre
    return 2 * x @ p.mT - x.square().sum(-1, keepdim=True) - p.square().sum(-1).unsqueeze(-2)


def episode_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Mean cross-entropy. Episodes of a batch are summed, so each gets the gradient that it would get alone."""
    return F.cross_entropy(logits.flatten(0, -2), labels.flatten(), reduction="sum") / labels.shape[-1]


def support_loss(features: Tensor, support: Support) -> Tensor:
    """The loss of the support features [S, d] against their own prototypes, with gradients through both."""
    return episode_loss(scaled_cosine(features, class_means(features, support)), support.labels)


@dataclass(frozen=True)
class NearestCentroid:
    """A classifier that compares `embed(queries)` with the prototypes."""

    prototypes: Tensor
    embed: Callable[[Tensor], Tensor]
    metric: Metric

    def __call__(self, queries: Tensor) -> Tensor:
        return self.metric(self.embed(queries), self.prototypes)


def nearest_centroid(
    support: Support, embed: Callable[[Tensor], Tensor] = lambda inputs: inputs, metric: Metric = scaled_cosine
) -> NearestCentroid:
    """Prototypes are the class means of `embed(support.inputs)`."""
    return NearestCentroid(class_means(embed(support.inputs), support), embed, metric)
