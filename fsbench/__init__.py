"""Few-shot image classification benchmarks.

The imports below are the public API. Each runs when its name is first used, so `import fsbench` does not load torch.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fsbench.data import ImageSet as ImageSet
    from fsbench.data import load_dataset as load_dataset
    from fsbench.episodes import Episode as Episode
    from fsbench.errors import FsbenchError as FsbenchError
    from fsbench.results import Result as Result
else:
    _HOMES = {
        alias.name: node.module
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fsbench.")
        for alias in node.names
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fsbench' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
