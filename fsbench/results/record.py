"""The result record: one method on one data set under one protocol, with all that could change the number."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from fsbench.errors import FsbenchError, problems
from fsbench.storage import slug, write_text

BACKBONE = "backbone."
"""Among settings, the prefix of the backbone's options."""
RANDOM, MODULE = "random", "module"
"""The sources of weights that are untrained, and that came as a bare module."""
Status = Literal["complete", "records", "partial", "altered", "custom"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Training(Record):
    """How `fsbench train` made a set of weights."""

    method: str
    stage: str
    dataset: str
    preset: str
    seed: int
    recipe: str
    """A hash of the stages' settings and data but not the seed, so that repeats of one recipe share it."""
    init: str = RANDOM
    protocol: str = "5w5s"
    settings: dict[str, JsonValue] = {}
    """This and the next three are the options that modified the preset."""
    max_steps: int | None = None
    image_size: int | None = None
    pipeline: str | None = None

    @property
    def modified(self) -> bool:
        return bool(self.settings or self.max_steps or self.image_size or self.pipeline)


class WeightsInfo(Record):
    source: str
    """A Hub address, a checkpoint's folder name, `random` or `module`."""
    revision: str | None = None
    hash: str
    pretraining: str
    """Declared, not verified: `base-classes`, `imagenet-1k`, `none`, `unknown` or the name of a larger data set."""
    training: Training | None = None


class DataInfo(Record):
    fingerprint: str
    status: Status
    """Only `complete` and `records` (Meta-Dataset's own conversion) are faithful copies of a named data set."""
    classes: int
    images: int
    reuse: float
    """Images drawn over all episodes, divided by `images`."""
    duplicates: int = 0
    excluded_classes: list[str] = []
    seen_classes: list[str] = []
    """Evaluated classes on which the checkpoint was trained."""


class SettingsSource(Record):
    """The `--settings` file behind a result."""

    name: str
    hash: str
    chosen_on: str = "not stated"
    replaced: tuple[str, ...] = ()
    """The settings that `--set` gave on top of it."""


class Cost(Record):
    """What a method needs for one 5w5s episode. MACs are multiply-adds."""

    backbone_params: int
    trainable_params: int
    backbone_macs: int
    adapt_macs: int
    query_macs: int
    uncounted: list[str] = []
    """Work that the counter cannot see."""


class Result(Record):
    """Accuracies are in percent. `ci95` is the half-width of the episode-sampling interval."""

    format: Literal[1] = 1
    key: str
    """A hash of everything that decides the number."""

    method: str
    label: str
    """The method's name in tables. It says so when part of the method's training is missing."""
    method_version: int
    method_hash: str
    transductive: bool
    settings: dict[str, JsonValue]
    changed_settings: list[str] = []
    """The settings that differ from the method's defaults."""
    settings_source: SettingsSource | None = None

    backbone: str
    weights: WeightsInfo
    pipeline: str
    pipeline_version: int
    image_size: int
    precision: Literal["fp32", "bf16"]

    benchmark: str | None = None
    benchmark_version: int | None = None
    dataset: str
    split: str
    data: DataInfo
    protocol: str
    episodes: int
    seed: int
    method_seed: int
    episode_hash: str

    accuracy: float
    ci95: float | None
    audit: Cost
    seconds: float
    peak_memory_mb: float
    hardware: str
    versions: dict[str, str]
    episode_accuracies: list[float]

    @property
    def method_settings(self) -> dict[str, JsonValue]:
        return {key: value for key, value in self.settings.items() if not key.startswith(BACKBONE)}

    @property
    def file_name(self) -> str:
        return result_name(self.method, self.backbone, self.dataset, self.protocol, self.key)

    def save(self, folder: Path) -> Path:
        """Write the record into `folder`, one key a line."""
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in self.model_dump(mode="json").items())
        write_text(folder / self.file_name, "{\n" + ",\n".join(lines) + "\n}\n")
        return folder / self.file_name

    @classmethod
    def load(cls, path: str | Path) -> "Result":
        try:
            return cls.model_validate(json.loads(Path(path).expanduser().read_bytes()))
        except ValidationError as error:
            raise FsbenchError(f"{path} is not a result that this fsbench can read ({problems(error)}).") from error
        except ValueError as error:
            raise FsbenchError(f"{path} is damaged or is not JSON ({error}). Run its command again.") from error


def result_name(method: str, backbone: str, dataset: str, protocol: str, key: str) -> str:
    """The key in the name keeps one run from overwriting another."""
    return ".".join([*map(slug, (method, backbone, dataset, protocol)), key[:12], "json"])
