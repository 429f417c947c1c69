"""The "Last" baseline of eTT's Table 3 (Xu et al., TMLR 2022)."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

import fsbench
from fsbench_baselines._tuning import PartialTuning


@dataclass(frozen=True)
class LastBlock(PartialTuning):
    """Tunes a ViT's last block."""

    lr: NonNegativeFloat = 5e-4

    def build(self, backbone: fsbench.Backbone) -> fsbench.ViT:
        return fsbench.ViT.require(backbone, "last_block")

    def adapt(self, model: fsbench.ViT, support: fsbench.Support) -> fsbench.Classifier:
        return self.fit_block(model, -1, support)
