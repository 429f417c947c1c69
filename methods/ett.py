"""Xu, Yang, Wang, Wang, Fu and Xue, "Exploring Efficient Few-shot Adaptation for Vision Transformers", TMLR 2022."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

import fsbench
from fsbench_baselines._tuning import ett_optimizer
from fsbench_methods._dino import Dino


@dataclass(frozen=True)
class ETT(fsbench.ImageMethod):
    """Efficient Transformer Tuning: an attentive prefix and residual offsets on a frozen ViT."""

    lr: NonNegativeFloat = 5e-4
    """For the linear map φ. Everything else learns at half this rate."""
    steps: NonNegativeInt = 40
    prefix: Literal["attentive", "average", "sample", "random", "none"] = "attentive"
    """How the prefix starts. `none` leaves attentive prefix tuning (APT) out."""
    prefix_width: PositiveInt | None = None
    """The hidden width of the bottleneck g. By default, half the backbone's."""
    adapter: Literal["offset", "linear", "bottleneck", "none"] = "offset"
    """The domain residual adapter (DRA)."""
    regulariser: NonNegativeFloat = 0.1
    """The weight of the prototypical regulariser."""
    projector_width: PositiveInt = 64

    def build(self, backbone: fsbench.Backbone) -> fsbench.ViT:
        return fsbench.ViT.require(backbone, "ett")

    def adapt(self, model: fsbench.ViT, support: fsbench.Support) -> fsbench.Classifier:
        tokens = model.embed(support.inputs)
        phi = fsbench.identity_map(model.dim, support.device)
        tuned: list[nn.Parameter] = []

        prefix = regulariser = None
        if self.prefix != "none":
            anchor = self.anchor(model, tokens, support)
            prefix = Prefix(anchor, model, self.prefix_width or model.dim // 2).to(support.device)
            tuned += prefix.parameters()
            if self.regulariser:
                regulariser = PrototypicalRegulariser(anchor, self.projector_width).to(support.device)
                tuned += regulariser.parameters()
        if self.adapter != "none":
            for block in model.net.blocks:
                for end_of_branch in ("drop_path1", "drop_path2"):  # attention's, then the MLP's
                    tuned += fsbench.attach(block, end_of_branch, self.residual_adapter(model.dim))

        def features(tokens: Tensor) -> Tensor:
            return phi(model.transform(tokens, prefix() if prefix else None))

        def loss() -> Tensor:
            total = fsbench.support_loss(features(tokens), support)
            return total + self.regulariser * regulariser(prefix.theta) if prefix and regulariser else total

        fsbench.fit(loss, ett_optimizer(phi, tuned, self.lr), self.steps)
        with torch.no_grad():
            prototypes = fsbench.class_means(features(tokens), support)
        return fsbench.NearestCentroid(prototypes, lambda images: features(model.embed(images)), fsbench.scaled_cosine)

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [Dino()]

    def anchor(self, model: fsbench.ViT, tokens: Tensor, support: fsbench.Support) -> Tensor:
        """The prototypes P [ways, d] that the prefix starts from, made of the first block's input `tokens`."""
        patches = model.patches(tokens)
        if self.prefix == "attentive":
            weights = model.class_attention(tokens).mean(1, keepdim=True)
            return fsbench.class_means((weights @ patches).squeeze(1), support)
        if self.prefix == "average":
            return fsbench.class_means(patches.mean(1), support)
        if self.prefix == "sample":
            lots = F.one_hot(support.labels, support.ways) * (1 + torch.rand(len(patches), 1).to(support.device))
            return patches.mean(1)[lots.argmax(0)]
        return torch.randn(support.ways, model.dim).to(support.device)

    def residual_adapter(self, dim: int) -> nn.Module:
        if self.adapter == "offset":
            return fsbench.Offset(dim)
        last = nn.Linear(dim if self.adapter == "linear" else dim // 4, dim)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        return last if self.adapter == "linear" else nn.Sequential(nn.Linear(dim, dim // 4), nn.GELU(), last)


class Prefix(nn.Module):
    """θ, one vector a class, and the bottleneck g that turns it into extra keys and values for every block."""

    def __init__(self, anchor: Tensor, model: fsbench.ViT, width: int) -> None:
        super().__init__()
        depth, attention = len(model.net.blocks), model.net.blocks[0].attn
        self.shape = (depth, 2, attention.num_heads, attention.head_dim)
        self.theta = nn.Parameter(anchor.clone())
        self.g = nn.Sequential(nn.Linear(model.dim, width), nn.Tanh(), nn.Linear(width, torch.Size(self.shape).numel()))

    def forward(self) -> Tensor:
        """[depth, 2, heads, ways, head width]"""
        return self.g(self.theta).unflatten(1, self.shape).movedim(0, 3)


class PrototypicalRegulariser(nn.Module):
    """Keeps θ near the anchor by DINO's self-distillation loss, through the projector h."""

    anchor: Tensor
    centre: Tensor

    def __init__(self, anchor: Tensor, width: int) -> None:
        super().__init__()
        self.h = nn.Linear(anchor.shape[1], width)
        self.register_buffer("anchor", F.normalize(anchor))
        self.register_buffer("centre", torch.zeros(width))

    def forward(self, theta: Tensor) -> Tensor:
        with torch.no_grad():
            target = ((self.h(self.anchor) - self.centre) / 0.04).softmax(-1)
            self.centre = 0.9 * self.centre + 0.1 * target.mean(0)
        return F.cross_entropy(self.h(F.normalize(theta)) / 0.1, target)
