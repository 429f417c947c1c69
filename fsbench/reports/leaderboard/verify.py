"""`fsbench.verify`"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fsbench.backbones import Runtime
from fsbench.backbones.catalog import find_architecture
from fsbench.data import benchmarks
from fsbench.errors import FsbenchError
from fsbench.method import Method, find_method
from fsbench.reports.grid import one_line
from fsbench.reports.leaderboard.checkout import Checkout, entry_files
from fsbench.reports.leaderboard.replay import Replay
from fsbench.reports.leaderboard.rules import Entry
from fsbench.reports.names import has_stock_weights, name_results
from fsbench.results import Result
from fsbench.results.files import result_files


@dataclass(frozen=True)
class Verdict:
    file: Path
    fault: str | None
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        details = self.fault or "; ".join(self.notes)
        return one_line(f"{'FAILED' if self.fault else 'ok':6}  {self.file.name}" + (f": {details}" if details else ""))


def verify(
    *results: str | Path,
    replay: int | None = None,
    checkout: str | Path | None = None,
    checkpoint: str | Path | None = None,
    data_dir: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Verdict]:
    """A verdict on each result file; by default, on all of the leaderboard's.

    `replay` also reruns that many episodes of each. That runs the method's code, as loading the method does.
    """
    clone, known = Checkout.find(checkout), [*benchmarks().values()]
    rerun = None if replay is None else Replay(replay, Runtime.choose(device, precision), checkpoint, data_dir)
    files = [file for each in results for file in result_files(each)] if results else entry_files(clone.root)
    admitted: dict[Path, Result] = {}

    def check(file: Path) -> Verdict:
        try:
            entry = Entry.admit(Result.load(file), known)
            result = entry.result
            require_true_pretraining(result)
            method = load_method(result, clone.method_file(result.method))
            if not results and (twin := find_twin(result, admitted)):
                raise FsbenchError(f"{twin.name} holds the same set-up and task. Keep one.")
            admitted[file] = result
            notes = [*(f"unranked: {reason}" for reason in entry.unranked_because), *entry.caveats]
            notes += [] if is_same_code(result, method) else ["the method's code has changed since"]
            return Verdict(file, None, [*notes, rerun.check(result, method)] if rerun else notes)
        except FsbenchError as error:
            return Verdict(file, str(error))

    return [*map(check, files)]


def load_method(result: Result, file: Path | None) -> Method:
    """The method in `file`, which must be the one that the result describes."""
    if file is None:
        raise FsbenchError(f"The checkout has no methods/{result.method}.py. `fsbench submit` puts it there.")
    method = find_method(file)
    if method.version != result.method_version:
        raise FsbenchError(
            f"It is from version {result.method_version} of {result.method}, but {file.name} is at version "
            f"{method.version}. Run it again."
        )
    if method.transductive != result.transductive:
        raise FsbenchError(f"It and {file.name} disagree on whether the method is transductive. Run it again.")
    return method


def require_true_pretraining(result: Result) -> None:
    """It decides the track. For a backbone's own weights it is known; for a checkpoint's, a replay checks it."""
    declared = result.weights.pretraining
    if has_stock_weights(result) and declared != (known := find_architecture(result.backbone).pretraining):
        raise FsbenchError(f"It gives the pre-training of {result.backbone} as {declared}, not {known}. Run it again.")


def is_same_code(result: Result, method: Method) -> bool:
    return method.source is not None and method.source.hash == result.method_hash


def find_twin(result: Result, entries: dict[Path, Result]) -> Path | None:
    """The entry that fills the same cell of the leaderboard."""
    for file, other in entries.items():
        same_task = (other.dataset, other.protocol) == (result.dataset, result.protocol)
        if same_task and len(set(name_results([result, other], leaderboard=True))) == 1:
            return file
    return None
