"""Dong, Zhou, Yan and Zuo, "Self-Promoted Supervision for Few-Shot Transformer", ECCV 2022."""

from dataclasses import dataclass

import fsbench
from fsbench_baselines.feat import FEAT
from fsbench_methods._sun import teacher_and_student


@dataclass(frozen=True)
class SunF(FEAT):
    """SUN's student, tuned by FEAT."""

    needs_stages = ("student", "feat")

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [*teacher_and_student(plan), self.tuner("student")]
