"""The "LN" baseline of eTT's Table 3 (Xu et al., TMLR 2022)."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat

import fsbench
from fsbench_baselines._tuning import PartialTuning, norm_layers


@dataclass(frozen=True)
class NormTuning(PartialTuning):
    """Tunes the scale and shift of every normalisation layer."""

    lr: NonNegativeFloat = 5e-4

    def build(self, backbone: fsbench.Backbone) -> fsbench.Backbone:
        if not norm_layers(backbone):
            raise fsbench.FsbenchError("ln_tune needs normalisation layers, and this backbone has none. Try lt_ncc.")
        return backbone

    def adapt(self, model: fsbench.Backbone, support: fsbench.Support) -> fsbench.Classifier:
        return self.fit(model, fsbench.unfreeze(norm_layers(model)), model.dim, support)
