"""The methods of a run, each with its settings for every data set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsbench.data import DATASETS
from fsbench.errors import FsbenchError, unknown
from fsbench.mappings import under
from fsbench.method import Method, MethodLike, SettingsFile, configure, find_method, method_name, settings_of
from fsbench.results import SettingsSource
from fsbench.results.record import BACKBONE


@dataclass(frozen=True)
class Entry:
    """A method as the user asked for it: `settings` take precedence over the `file`."""

    base: Method
    settings: Mapping[str, Any]
    file: SettingsFile | None

    @property
    def source(self) -> SettingsSource | None:
        if not self.file:
            return None
        replaced = tuple(sorted(_addressed_to(self.base, self.settings)))
        return SettingsSource(
            name=self.file.name, hash=self.file.hash, chosen_on=self.file.chosen_on, replaced=replaced
        )

    def method_for(self, dataset: str) -> Method:
        from_file = [self.file.values, self.file.datasets.get(dataset, {})] if self.file else []
        values: dict[str, Any] = {}
        for layer in (*from_file, self.settings):
            values |= _addressed_to(self.base, layer)
        return configure(self.base, values, method_name(self.base))


def plan_entries(
    methods: Sequence[MethodLike], settings: Mapping[str, Any] | None, settings_file: str | Path | None
) -> tuple[list[Entry], dict[str, Any]]:
    """The entries, and the backbone's options.

    `KEY` reaches every method that has such a setting, `METHOD.KEY` just that one, and `backbone.KEY` the backbone.
    """
    if not methods:
        raise FsbenchError("Name a method. `fsbench list methods` shows them.")
    bases = [find_method(each) for each in methods]
    settings = dict(settings or {})
    file = SettingsFile.read(Path(settings_file)) if settings_file else None
    shared = {**file.values, **settings} if file else settings
    options = under(BACKBONE, shared)

    keys = {key for key in shared if not key.startswith(BACKBONE)}.union(*(file.datasets.values() if file else ()))
    for key in sorted(keys):
        if not any(_addressed_to(base, {key: None}) for base in bases):
            owners = " or ".join(dict.fromkeys(map(method_name, bases)))
            hint = "A data set's own settings go under [datasets.NAME]." if "." in key and key not in settings else ""
            raise unknown(f"setting of {owners}", key, {name for base in bases for name in settings_of(base)}, hint)

    entries = []
    for base in bases:
        reached = file and any(_addressed_to(base, each) for each in file.tables)
        entries.append(Entry(base, settings, file if reached else None))
        entries[-1].method_for("")
    return entries, options


def require_known_datasets(entries: Sequence[Entry], running: Collection[str]) -> None:
    """A misspelt heading in a settings file must not leave a data set with the wrong settings."""
    for file in (entry.file for entry in entries if entry.file):
        strays = [name for name in file.datasets if name not in DATASETS and name not in running]
        if strays and any(name not in file.datasets for name in running):
            raise unknown(f"data set in the settings file {file.name}", strays[0], {*DATASETS, *running})


def _addressed_to(method: Method, values: Mapping[str, Any]) -> dict[str, Any]:
    names = settings_of(method)
    found = {key: value for key, value in values.items() if key in names}
    if any("." in key for key in values):
        prefix = method_name(method) + "."
        found |= {name: values[prefix + name] for name in names if prefix + name in values}
    return found
