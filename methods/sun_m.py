"""Dong, Zhou, Yan and Zuo, "Self-Promoted Supervision for Few-Shot Transformer", ECCV 2022."""

from dataclasses import dataclass

import fsbench
from fsbench_baselines.meta_baseline import MetaBaseline, tuner
from fsbench_methods._sun import teacher_and_student


@dataclass(frozen=True)
class SunM(MetaBaseline):
    """SUN's student, tuned by Meta-Baseline."""

    needs_stages = ("student", "meta_baseline")

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        return [*teacher_and_student(plan), tuner(plan, "student")]
