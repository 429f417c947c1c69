"""Dong, Zhou, Yan and Zuo, "Self-Promoted Supervision for Few-Shot Transformer", ECCV 2022."""

from dataclasses import dataclass

import fsbench
from fsbench_baselines._emd_tuning import emd_tuner
from fsbench_baselines.deepemd import DeepEMD
from fsbench_baselines.meta_baseline import tuner
from fsbench_methods._sun import teacher_and_student


@dataclass(frozen=True)
class SunD(DeepEMD):
    """One-shot SUN-M, tuned further by DeepEMD."""

    needs_stages = ("student", "deepemd")

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [*teacher_and_student(plan), tuner(plan, "student", shots=1), emd_tuner(self, "meta_baseline")]
