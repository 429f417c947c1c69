"""Settings are the fields of a dataclass. They come from `--set` and from `--settings` files."""

import dataclasses
import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import ConfigDict, TypeAdapter, ValidationError

from fsbench.errors import FsbenchError, problems, unknown
from fsbench.storage import digest, shipped, write_text
from fsbench.tomlfile import read_toml

Settings = TypeVar("Settings")


def settings_of(item: Any) -> dict[str, Any]:
    """The fields of a dataclass, as JSON values."""
    try:
        return json.loads(json.dumps(dataclasses.asdict(item)))
    except TypeError as error:
        raise FsbenchError(f"Settings of {type(item).__name__} must be numbers, text or lists: {error}.") from error


def default_settings(item: Any) -> dict[str, Any]:
    """Of those fields that have a default."""
    required = {each.name for each in dataclasses.fields(item) if each.default is each.default_factory}  # both MISSING
    defaults = settings_of(type(item)(**{name: getattr(item, name) for name in required}))
    return {name: value for name, value in defaults.items() if name not in required}


def configure(item: Settings, values: Mapping[str, Any], owner: str) -> Settings:
    """A copy of a dataclass with other values, each checked against its field's type and converted from text."""
    names = [each.name for each in dataclasses.fields(item)]  # type: ignore[arg-type]
    for key in values.keys() - names:
        raise unknown(f"setting of {owner}", key, names)
    hints = typing.get_type_hints(type(item), include_extras=True) if values else {}
    checked = {key: _convert(value, hints[key], f"{key} of {owner}") for key, value in values.items()}
    try:
        return dataclasses.replace(item, **checked)  # type: ignore[type-var]
    except (ValueError, AssertionError) as error:  # from its own __post_init__
        raise FsbenchError(f"{owner} refuses the settings {checked}: {error}") from error


def _convert(value: Any, hint: Any, what: str) -> Any:
    if isinstance(value, str) and value.lower() in ("none", "null") and type(None) in typing.get_args(hint):
        return None
    if isinstance(value, str) and typing.get_origin(hint) in (tuple, list):
        value = value.strip("[]()").replace(",", " ").split()
    try:
        return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        raise FsbenchError(f"Setting {what} cannot be {value!r}: {problems(error)}.") from error


@dataclass(frozen=True)
class SettingsFile:
    """TOML: settings at the top, overrides under `[datasets.NAME]`, and `chosen_on` to say where they came from."""

    name: str
    values: Mapping[str, Any]
    datasets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    chosen_on: str = "not stated"

    @classmethod
    def read(cls, path: Path) -> "SettingsFile":
        """`path` can also be the name of a file that comes with fsbench, such as `ett-authors`."""
        path, own = path.expanduser(), shipped("settings", f"{path}.toml")
        values = read_toml(own if not path.exists() and own.is_file() else path)
        datasets, chosen_on = values.pop("datasets", {}), values.pop("chosen_on", cls.chosen_on)
        if not isinstance(datasets, dict) or not all(isinstance(each, dict) for each in datasets.values()):
            raise FsbenchError(f"{path}: put a data set's settings under a heading of the form [datasets.NAME].")
        return cls(path.stem, _dotted(values), {name: _dotted(each) for name, each in datasets.items()}, str(chosen_on))

    def write(self, path: Path) -> None:
        overrides = {"datasets": self.datasets} if self.datasets else {}
        write_text(path, tomli_w.dumps({"chosen_on": self.chosen_on, **self.values, **overrides}))

    @property
    def tables(self) -> list[Mapping[str, Any]]:
        return [self.values, *self.datasets.values()]

    @property
    def hash(self) -> str:
        return digest(str(self.values), str(self.datasets))


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `ett.lr = 1` as a table. This gives the key back as `--set` spells it."""
    flat: dict[str, Any] = {}
    for key, value in sorted(table.items()):
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in _dotted(value).items()}
        else:
            flat[key] = value
    return flat
