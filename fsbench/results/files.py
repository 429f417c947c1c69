"""Reading the results that a user names."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fsbench.errors import FsbenchError
from fsbench.results.record import Result

ResultLike = Result | str | Path
Results = ResultLike | Iterable[ResultLike]
"""Records, their files, or folders of such files."""


def load_results(given: Results) -> list[Result]:
    """The results in the order given. A file holds one record, or the array that `fsbench run --json` prints."""
    results = []
    for each in [given] if isinstance(given, Result | str | Path) else given:
        results += [each] if isinstance(each, Result) else [one for file in result_files(each) for one in _read(file)]
    if not results:
        raise FsbenchError("There are no results. Name the files that `fsbench run` wrote, or their folder.")
    return results


def result_files(name: str | Path) -> list[Path]:
    """The file itself, or a folder's JSON files: oldest first, and without hidden ones."""
    path = Path(name).expanduser()
    if not path.exists():
        raise FsbenchError(f"There is no result {path}. Name the files that `fsbench run` wrote, or their folder.")
    if not path.is_dir():
        return [path]
    files = [file for file in path.rglob("*.json") if all(part[0] != "." for part in file.relative_to(path).parts)]
    if not files:
        raise FsbenchError(f"{path} holds no results. `fsbench run --out {path}` writes some.")
    return sorted(files, key=lambda file: (file.stat().st_mtime_ns, file))


def _read(file: Path) -> list[Result]:
    with suppress(ValueError):
        content = json.loads(file.read_bytes())
        return [Result.model_validate(each) for each in (content if isinstance(content, list) else [content])]
    return [Result.load(file)]  # which names the fault
