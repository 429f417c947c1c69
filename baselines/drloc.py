"""Liu et al., "Efficient Training of Visual Transformers with Small Datasets", NeurIPS 2021."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

import fsbench
from fsbench_baselines._pretraining import published_settings
from fsbench_baselines.meta_baseline import MetaBaseline, tuner


@dataclass(frozen=True)
class DrLoc(MetaBaseline):
    """Meta-Baseline, whose first stage also learns how far apart two tokens are."""

    needs_stages = ("drloc", "meta_baseline")

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [Localisation(name="drloc", **published_settings(plan)), tuner(plan, "drloc")]


@dataclass(frozen=True, kw_only=True)
class Localisation(fsbench.SupervisedStage):
    """The supervised stage with the dense relative localisation loss."""

    pairs: PositiveInt = 64
    """Token pairs an image."""
    hidden: PositiveInt = 512
    weight: NonNegativeFloat = 1
    """Of L1(row) + L1(column). SUN's appendix has 1; DrLoc's own scripts amount to 0.25."""

    def small(self) -> Self:
        return replace(super().small(), pairs=8, hidden=128)

    def heads(self, backbone: fsbench.Backbone, classes: int) -> dict[str, nn.Module]:
        first = nn.Linear(2 * backbone.channels, self.hidden)
        mlp = nn.Sequential(first, nn.ReLU(), nn.Linear(self.hidden, self.hidden), nn.ReLU(), nn.Linear(self.hidden, 2))
        return super().heads(backbone, classes) | {"distances": mlp}

    def extra_loss(self, net: fsbench.Network, views: list[Tensor], logits: Tensor, grid: Tensor) -> Tensor:
        images, _, rows, columns = grid.shape
        pairs = torch.randint(rows * columns, (images, self.pairs, 2)).to(grid.device)
        return self.weight * localisation_loss(net.heads["distances"], grid, pairs)


def localisation_loss(mlp: nn.Module, grid: Tensor, pairs: Tensor) -> Tensor:
    """`pairs` [B, P, 2] number the cells of `grid` [B, d, H, W] row by row. Distances are absolute, in cells."""
    tokens = grid.flatten(2).mT.take_along_dim(pairs.flatten(1)[..., None], 1)
    places = torch.stack([pairs // grid.shape[3], pairs % grid.shape[3]], -1)
    distances = (places[:, :, 0] - places[:, :, 1]).abs()
    return (mlp(tokens.reshape(*pairs.shape[:2], -1)) - distances).abs().sum(-1).mean()
