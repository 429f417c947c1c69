"""`fsbench.verify`"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fsbench.backbones import Runtime
from fsbench.data import benchmarks
from fsbench.errors import FsbenchError
from fsbench.reports.leaderboard.checkout import Checkout, entry_files
from fsbench.reports.leaderboard.claims import checked_method, is_same_code
from fsbench.reports.leaderboard.replay import Replay
from fsbench.reports.leaderboard.rules import Entry, find_twin
from fsbench.results import Result
from fsbench.results.files import load_results, result_files
from fsbench.text import one_line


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
    """A verdict on each result; by default, on all of the leaderboard's.

    `replay` also reruns that many episodes of each. That runs the method's code, as loading the method does.
    """
    clone, known = Checkout.find(checkout), [*benchmarks().values()]
    rerun = None if replay is None else Replay(replay, Runtime.choose(device, precision), checkpoint, data_dir)
    files = [file for each in results for file in result_files(each)] if results else entry_files(clone.root)
    admitted: dict[Path, Result] = {}

    def check(file: Path, result: Result) -> list[str]:
        entry = Entry.admit(result, known)
        method = checked_method(result, clone.method_file(result.method))
        if not results and (twin := find_twin(result, admitted)):
            raise FsbenchError(f"{twin.name} holds the same set-up and task. Keep one.")
        admitted[file] = result
        notes = [*(f"unranked: {reason}" for reason in entry.unranked_because), *entry.caveats]
        notes += [] if is_same_code(result, method) else ["the method's code has changed since"]
        return [*notes, rerun.check(result, method)] if rerun else notes

    verdicts = []
    for file in files:
        try:
            records = load_results(file) if results else [Result.load(file)]  # an entry is one record
        except FsbenchError as error:
            verdicts.append(Verdict(file, str(error)))
            continue
        for result in records:
            try:
                verdicts.append(Verdict(file, None, check(file, result)))
            except FsbenchError as error:
                verdicts.append(Verdict(file, str(error)))
    return verdicts
