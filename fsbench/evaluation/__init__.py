"""Running methods on episodes: the runner, its caches, the audit and the conformance check."""

from fsbench.evaluation.evaluator import Evaluator
from fsbench.evaluation.model import build_model

__all__ = ["Evaluator", "build_model"]
