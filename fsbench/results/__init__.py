"""The result record and its statistics. No torch."""

from fsbench.results.record import Cost, DataInfo, Result, SettingsSource, Training, WeightsInfo
from fsbench.results.statistics import mean_interval

__all__ = ["Cost", "DataInfo", "Result", "SettingsSource", "Training", "WeightsInfo", "mean_interval"]
