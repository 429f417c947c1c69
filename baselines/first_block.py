"""The "First" baseline of eTT's Table 3 (Xu et al., TMLR 2022)."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

import fsbench
from fsbench_baselines._tuning import PartialTuning


@dataclass(frozen=True)
class FirstBlock(PartialTuning):
    """Tunes a ViT's first block."""

    lr: NonNegativeFloat = 5e-5

    def build(self, backbone: fsbench.Backbone) -> fsbench.ViT:
        return fsbench.ViT.require(backbone, "first_block")

    def adapt(self, model: fsbench.ViT, support: fsbench.Support) -> fsbench.Classifier:
        return self.fit_block(model, 0, support)
