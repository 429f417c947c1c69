"""Finding methods: by name, through the `fsbench.methods` entry points, or by the path of their file."""

import dataclasses
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import get_args

from pydantic import TypeAdapter, ValidationError

from fsbench.errors import FsbenchError, problems, unknown
from fsbench.method.contract import FeatureMethod, ImageMethod, Method
from fsbench.plugins import GROUP, method_loaders
from fsbench.progress import note
from fsbench.storage import digest

MethodLike = str | Path | Method | type[Method]
_FILE_PREFIX = "_fsbench_file_"


def find_method(method: MethodLike) -> Method:
    """The method with its default settings. An instance is returned as it is."""
    if isinstance(method, Method):
        _require_contract(type(method))
        return method
    if isinstance(method, type):
        found: object = method
    else:
        name = str(method)
        loaders = {name: partial(_import_file, Path(name))} if name.endswith(".py") else method_loaders()
        if name not in loaders:
            raise unknown("method", name, loaders, "The path of a .py file works too.")
        with _blaming(name):
            found = loaders[name]()
    cls = _defined_in(found) if isinstance(found, ModuleType) else found
    with _blaming(str(method)):
        return _require_contract(cls)()


def registered_methods() -> dict[str, Method]:
    """Every installed method. A broken one is reported and left out."""
    methods = {}
    for name in sorted(method_loaders()):
        try:
            methods[name] = find_method(name)
        except FsbenchError as error:
            note(str(error))
    return methods


def method_name(method: Method) -> str:
    """Its class attribute `name`, or else the name that finds it, or else its class's name."""
    cls = type(method)
    if isinstance(own := vars(cls).get("name"), str):
        return own
    if cls.__module__.startswith(_FILE_PREFIX):
        return Path(inspect.getfile(cls)).stem
    package, _, stem = cls.__module__.rpartition(".")
    for entry in entry_points(group=GROUP):
        if entry.module == cls.__module__ and entry.attr in (None, cls.__name__):
            return entry.name
        if entry.module == package and not entry.attr:
            return stem
    return cls.__name__


def method_label(method: Method, stages: Sequence[str]) -> str:
    """Its name in tables, with weights that went through these training stages."""
    return method.label(stages) or method_name(method)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except FsbenchError:
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = "" if isinstance(error, SyntaxError) else f" ({Path(frame.filename).name}, line {frame.lineno})"
        raise FsbenchError(f"Method {name} could not be loaded: {type(error).__name__}: {error}{where}") from error


_siblings: set[Path] = set()
"""The files that the last method file imports from its own folder."""


def _import_file(path: Path) -> ModuleType:
    """Run the file afresh, along with the modules beside it that it imports."""
    if not path.expanduser().is_file():
        raise FsbenchError(f"There is no method file {path}. `fsbench new {path.stem}` writes one.")
    path = path.expanduser().resolve()
    stale = set(map(str, _siblings))
    for name, imported in list(sys.modules.items()):
        if not name.startswith("fsbench") and getattr(imported, "__dict__", {}).get("__file__") in stale:
            del sys.modules[name]
    _siblings.clear()
    folder = str(path.parent)
    if folder not in sys.path:
        sys.path.append(folder)  # for imports inside functions; last, so that it shadows no library
    importlib.invalidate_caches()

    module = ModuleType(_FILE_PREFIX + digest(str(path)))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, folder)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    if source := _require_contract(_defined_in(module)).source:
        _siblings.update(file for file in source.files[1:] if file.is_relative_to(path.parent))
    return module


def _defined_in(module: ModuleType) -> type:
    own = {
        each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Method) and each.__module__ == module.__name__
    }
    final = [each for each in own if not any(other is not each and issubclass(other, each) for other in own)]
    if len(final) != 1:
        raise FsbenchError(
            f"{Path(str(module.__file__)).name} must define one subclass of fsbench.FeatureMethod or "
            f"fsbench.ImageMethod, but it defines {len(final)}."
        )
    return final[0]


def _require_contract(cls: object) -> type[Method]:
    if not (isinstance(cls, type) and issubclass(cls, FeatureMethod | ImageMethod)):
        raise FsbenchError(f"{cls!r} is not a subclass of fsbench.FeatureMethod or fsbench.ImageMethod.")
    fields = {field.name for field in dataclasses.fields(cls)}
    for name, hint in inspect.get_annotations(cls).items():
        if name not in fields and "ClassVar" not in str(hint):
            raise FsbenchError(f"Put @dataclass(frozen=True) above {cls.__name__}, so that {name} is a setting.")
    for name, hint in inspect.get_annotations(Method).items():
        try:
            if name != "source":
                TypeAdapter(get_args(hint)[0]).validate_python(getattr(cls, name))
        except ValidationError as error:
            raise FsbenchError(f"{cls.__name__}.{name} cannot be {getattr(cls, name)!r}: {problems(error)}.") from error
    return cls
