"""Zhang, Cai, Lin and Shen, "DeepEMD", CVPR 2020."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from PIL.Image import Image
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

import fsbench
from fsbench_baselines._crops import grid_crops, random_crop
from fsbench_baselines._emd_tuning import emd_tuner
from fsbench_baselines._pretraining import supervised


@dataclass(frozen=True)
class DeepEMD(fsbench.FeatureMethod):
    """Matches the parts of two images by optimal transport."""

    nodes: Literal["fcn", "grid", "sampling"] = "grid"
    """An image's parts: the cells of its feature map, 13 overlapping crops, or 9 random ones."""
    pyramid: bool = False
    """With `fcn`, adds the map pooled to 2×2 and 3×3."""
    lr: NonNegativeFloat = 100.0
    """This and the next two are for the structured FC layer, which is used above one shot."""
    passes: NonNegativeInt = 100
    batch_size: PositiveInt = 4

    uncounted = ("exact transport solver",)

    def views(self, image: Image, size: int, rng: random.Random) -> list[Image] | None:
        if self.nodes == "grid":
            return [crop for cells in (2, 3) for crop in grid_crops(image, size, cells, ratio=2)]
        return [random_crop(image, size, rng) for _ in range(9)] if self.nodes == "sampling" else None

    def encode(self, model: fsbench.Backbone, images: Tensor) -> Tensor:
        """→ nodes [B, n, d]"""
        if self.nodes != "fcn":
            return model.feature_map(images.flatten(0, 1)).mean((2, 3)).unflatten(0, images.shape[:2])
        cells = model.feature_map(images)
        maps = [cells, *(F.adaptive_avg_pool2d(cells, side) for side in (2, 3) if self.pyramid)]
        return torch.cat([each.flatten(2) for each in maps], 2).mT

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        classes = fsbench.class_means(support.inputs, support)
        if len(support.labels) > support.ways:
            classes = self.structured_fc(classes, support)
        return lambda queries: emd_logits(queries, classes)

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [supervised(plan), emd_tuner(self, "supervised")]

    def structured_fc(self, start: Tensor, support: fsbench.Support) -> Tensor:
        """Class nodes [ways, n, d], fitted to the support images."""
        classes = nn.Parameter(start.detach())

        def losses() -> Iterator[Tensor]:
            for nodes, labels in support.minibatches(self.batch_size):
                yield fsbench.episode_loss(emd_logits(nodes.detach(), classes), labels)

        fsbench.fit(losses, torch.optim.SGD([classes], self.lr, momentum=0.9, dampening=0.9), self.passes)
        return classes.detach()


def emd_logits(u: Tensor, v: Tensor) -> Tensor:
    """Query nodes u [Q, n, d] and class nodes v [N, n, d] → logits [Q, N]. Gradients treat the flow as a constant."""
    n = u.shape[1]
    with torch.no_grad():  # cross-reference weights
        a = torch.einsum("qid,cd->qci", u, v.mean(1)).relu() + 1e-3
        b = torch.einsum("cjd,qd->qcj", v, u.mean(1)).relu() + 1e-3
    u, v = (F.normalize(x - x.mean(-1, keepdim=True), dim=-1) for x in (u, v))
    similarity = torch.einsum("qid,cjd->qcij", u, v)
    return 12.5 / n * (transport(a, b, 1 - similarity.detach()) * similarity).sum((2, 3))


def transport(a: Tensor, b: Tensor, cost: Tensor) -> Tensor:
    """The cheapest flows [..., n, n] whose row sums are a and column sums b, once each is rescaled to sum to n."""
    import ot

    n = cost.shape[-1]
    rows, columns, costs = (np.ascontiguousarray(x.cpu().numpy(), np.float64) for x in (a, b, cost))
    if not all(np.isfinite(x).all() for x in (rows, columns, costs)):
        return torch.full_like(cost, torch.nan)
    rows, columns = (n * x.reshape(-1, n) / x.reshape(-1, n).sum(1, keepdims=True) for x in (rows, columns))
    flows = [
        ot.emd(*problem, numItermax=10**9, center_dual=False, check_marginals=False)
        for problem in zip(rows, columns, costs.reshape(-1, n, n), strict=True)
    ]
    return torch.from_numpy(np.stack(flows)).to(cost).view(cost.shape)
