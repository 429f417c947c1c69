"""The method contract and the registry."""

from fsbench.method.contract import FeatureMethod, ImageMethod, Method
from fsbench.method.registry import find_method, method_name, registered_methods
from fsbench.method.settings import SettingsFile, configure, parse_assignments, settings_of

__all__ = [
    "FeatureMethod",
    "ImageMethod",
    "Method",
    "SettingsFile",
    "configure",
    "find_method",
    "method_name",
    "parse_assignments",
    "registered_methods",
    "settings_of",
]
