"""The names that the `fsbench.methods` entry points offer. Listing them imports none of the methods."""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable
from functools import partial
from importlib.metadata import EntryPoint, entry_points

from fsbench.progress import note

GROUP = "fsbench.methods"


def method_loaders() -> dict[str, Callable[[], object]]:
    """An entry point names a class, a module, or a package whose every public module is a method."""
    loaders: dict[str, Callable[[], object]] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda each: getattr(each.dist, "name", "") != "fsbench"):
        for name, loader in _offered(entry).items():
            if loaders.setdefault(name, loader) is not loader:
                note(f"Plug-in {entry.value} also has a method named {name!r}; it is ignored. Rename it.")
    return loaders


def _offered(entry: EntryPoint) -> dict[str, Callable[[], object]]:
    try:
        spec = None if entry.attr else importlib.util.find_spec(entry.module)
    except Exception:  # loading it will raise the same error, under its name
        spec = None
    if spec is None or spec.submodule_search_locations is None:
        return {entry.name: entry.load}
    names = (module.name for module in pkgutil.iter_modules(spec.submodule_search_locations))
    return {name: partial(importlib.import_module, f"{entry.module}.{name}") for name in names if name[0] != "_"}
