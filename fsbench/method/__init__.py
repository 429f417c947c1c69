"""The method contract and the registry."""

from fsbench.method.contract import FeatureMethod, ImageMethod, Method
from fsbench.method.registry import MethodLike, find_method, method_label, method_name, registered_methods
from fsbench.method.settings import SettingsFile, configure, settings_of
from fsbench.method.stage import Batch, Network, Plan, Stage

__all__ = [
    "Batch",
    "FeatureMethod",
    "ImageMethod",
    "Method",
    "MethodLike",
    "Network",
    "Plan",
    "SettingsFile",
    "Stage",
    "configure",
    "find_method",
    "method_label",
    "method_name",
    "registered_methods",
    "settings_of",
]
