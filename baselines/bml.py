"""Zhou, Qiu, Xie, Wu and Zhang, "Binocular Mutual Learning for Improving Few-shot Classification", ICCV 2021."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

import fsbench
from fsbench_baselines._pretraining import published_settings


@dataclass(frozen=True)
class BML(fsbench.FeatureMethod):
    """Two last stages that teach each other: one learns the base classes, and one learns episodes."""

    batched = True
    needs_stages = ("bml",)

    def build(self, backbone: fsbench.Backbone) -> nn.Module:
        return Binocular(backbone)

    def encode(self, model: "Binocular", images: Tensor) -> Tensor:
        """Both maps in one vector, so that a squared distance is the sum of the two branches'."""
        return model(images).relu().sqrt().flatten(1)

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        return fsbench.nearest_centroid(support, metric=fsbench.euclidean)

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        settings = {key: value for key, value in published_settings(plan).items() if key not in ("batch", "erasing")}
        return [MutualLearning(name="bml", method=self, ways=15, shots=5, queries=7, steps=None, **settings)]


class Binocular(nn.Module):
    """The backbone's own last stage is the global branch, and a copy of it is the local one."""

    def __init__(self, backbone: fsbench.Backbone) -> None:
        super().__init__()
        stages = getattr(backbone.net, "feature_info", None)
        if not stages:
            raise fsbench.FsbenchError("bml needs a backbone that lists its stages in `feature_info`, as timm's do.")
        self.backbone, self.last_stage = backbone, stages[-1]["module"]
        self.local = deepcopy(backbone.net.get_submodule(self.last_stage))

    def forward(self, images: Tensor) -> Tensor:
        """[B, 3, D, D] → the global and the local map, [B, 2, d, H, W]. The earlier stages run once."""

        def both(_: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
            return torch.stack([output, self.local(*inputs)], 1).flatten(0, 1)

        with self.backbone.net.get_submodule(self.last_stage).register_forward_hook(both):
            return self.backbone.feature_map(images).unflatten(0, (len(images), 2))


@dataclass(frozen=True, kw_only=True)
class MutualLearning(fsbench.EpisodicStage):
    """2·G + E + 0.5·M: the global, elastic and mutual losses."""

    global_weight: NonNegativeFloat = 2
    mutual_weight: NonNegativeFloat = 0.5
    margin: NonNegativeFloat = 5.5
    """The elastic margin's bound at the end of training."""

    def heads(self, backbone: fsbench.Backbone, classes: int) -> dict[str, nn.Module]:
        return {"classes": nn.Linear(backbone.channels, classes)}

    def loss(self, net: fsbench.Network, batch: fsbench.Batch) -> Tensor:
        global_tokens, local_tokens = net.model(batch.views[0]).flatten(3).mT.unbind(1)
        elastic = [
            elastic_loss(
                queries, fsbench.class_means(support.inputs.mean(1), support), labels, self.margin * batch.progress
            )
            for support, queries, labels in self.episodes(local_tokens, batch)
        ]
        return (
            self.global_weight * token_loss(net.heads["classes"](global_tokens), batch.labels)
            + torch.stack(elastic).mean()
            + self.mutual_weight * mutual_loss(global_tokens.mean(1), local_tokens.mean(1))
        )


def token_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy of every token's logits [B, T, classes] against its image's label [B]."""
    return F.cross_entropy(logits.flatten(0, 1), labels.repeat_interleave(logits.shape[1]))


def elastic_loss(tokens: Tensor, prototypes: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Query tokens [Q, T, d] against prototypes [N, d]. An undecided token is pushed further from its own class."""
    logits = fsbench.euclidean(tokens, prototypes)
    with torch.no_grad():
        own = F.one_hot(labels, len(prototypes)).bool()[:, None]
        true, rival = (logits.masked_fill(hidden, -torch.inf).amax(-1) for hidden in (~own, own))
        undecided = logits.softmax(-1).amax(-1) <= 0.5  # the likeliest class is one of those two
        push = margin * torch.sigmoid(0.1 * (rival - true)) * undecided
    return token_loss(logits - own * push[..., None], labels)


def mutual_loss(first: Tensor, second: Tensor) -> Tensor:
    """KL(p‖q) + KL(q‖p) between the softmaxes of two sets of vectors [B, d], at temperature 4."""
    log_p, log_q = (first / 4).log_softmax(-1), (second / 4).log_softmax(-1)
    return 16 * ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1).mean()
