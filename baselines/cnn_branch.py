"""+CNN, a baseline of Dong, Zhou, Yan and Zuo, "Self-Promoted Supervision for Few-Shot Transformer", ECCV 2022."""

from copy import deepcopy
from dataclasses import dataclass

from torch import nn

import fsbench
from fsbench_baselines._pretraining import supervised
from fsbench_baselines.meta_baseline import MetaBaseline, tuner


@dataclass(frozen=True)
class CnnBranch(MetaBaseline):
    """Meta-Baseline on a transformer with a convolution beside every layer."""

    needs_stages = ("cnn_branch", "meta_baseline")

    def build(self, backbone: fsbench.Backbone) -> nn.Module:
        """A trained backbone has its branches, so other methods can use it too. An audited one gets them here."""
        backbone = deepcopy(backbone)
        fsbench.add_conv_branches(backbone.net)
        return super().build(backbone)

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [supervised(plan, "cnn_branch", options=(("conv_branch", True),)), tuner(plan, "cnn_branch")]
