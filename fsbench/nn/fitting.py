"""The test-time fitting loop."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from fsbench.nn.counting import repeat
from fsbench.nn.prototypes import NearestCentroid, nearest_centroid, support_loss
from fsbench.nn.support import Support


def fit(loss: Callable[[], Tensor | Iterable[Tensor]], optimizer: torch.optim.Optimizer, steps: int) -> None:
    """Minimise `loss` for `steps` steps. If it yields several losses, a step is a pass with one update for each."""
    if isinstance(optimizer, torch.optim.Adam | torch.optim.AdamW):
        for group in optimizer.param_groups:
            group["fused"] = all(parameter.device.type in ("cpu", "cuda") for parameter in group["params"])
    with torch.enable_grad():
        for _ in repeat(steps):
            losses = loss()
            for value in [losses] if isinstance(losses, Tensor) else losses:
                value.backward()
                optimizer.step()
                optimizer.zero_grad()


def fit_centroids(
    embed: Callable[[Tensor], Tensor], support: Support, optimizer: torch.optim.Optimizer, steps: int
) -> NearestCentroid:
    """Fit `embed` to the support loss, then classify by the prototypes that it gives."""
    fit(lambda: support_loss(embed(support.inputs), support), optimizer, steps)
    with torch.no_grad():
        return nearest_centroid(support, embed)
