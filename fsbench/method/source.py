"""Hashes of code, so that a stored number is never mistaken for the result of other code."""

import ast
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fsbench.storage import digest


@dataclass(frozen=True)
class Source:
    files: tuple[Path, ...]
    """The method's own file, then the local modules that it imports."""
    hash: str


def trace_source(cls: type) -> Source | None:
    """None for a class made in a script, a notebook or a function: its text does not decide what it does."""
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None)
    if not file or cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
        return None
    own = cls.__module__.partition(".")[0]
    queue = [(cls.__module__, Path(file).resolve())]
    hashes: dict[Path, str] = {}
    for name, path in queue:
        if path not in hashes:
            tree = ast.parse(path.read_bytes())
            hashes[path] = digest(_canonical(tree))
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            queue += [found for imported in _imports(tree, package) for found in _local_files(imported, own)]
    return Source(tuple(hashes), digest(cls.__qualname__, sorted(hashes.values())))


@cache
def harness_hash(*layers: str) -> str:
    """A hash of the code in some of fsbench's own layers."""
    root = Path(__file__).parents[1]
    return digest([file.read_text("utf-8") for layer in layers for file in sorted((root / layer).rglob("*.py"))])


def _canonical(node: object) -> object:
    """A syntax tree without its comments, docstrings and layout, and the same in every Python version."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return None
    if isinstance(node, ast.AST):
        fields = {name: _canonical(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value not in ([], "None")}]
    if isinstance(node, list):
        return [each for each in map(_canonical, node) if each is not None]
    return repr(node)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _local_files(imported: str, own: str) -> Iterator[tuple[str, Path]]:
    """The files that an import runs, unless they are fsbench's or an installed library's. Imports nothing."""
    top, *inner = imported.split(".")
    if top in ("fsbench", "__main__") or top in sys.stdlib_module_names:
        return
    spec = importlib.util.find_spec(top)
    if spec is None:
        return
    libraries = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("purelib")]
    for root in map(Path, spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]):
        if top == own or top.startswith("fsbench_") or not any(map(root.is_relative_to, libraries)):
            for depth in range(len(inner) + 1):
                stem = root.joinpath(*inner[:depth])
                for file in (stem / "__init__.py", stem.with_name(stem.name + ".py")):
                    if file.is_file():
                        yield ".".join([top, *inner[:depth]]), file.resolve()
