"""`fsbench.submit`"""

import re
from pathlib import Path

from fsbench.data import benchmarks
from fsbench.data.tasks import QUICK
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.reports.leaderboard.checkout import Checkout, entry_files
from fsbench.reports.leaderboard.claims import checked_method, is_same_code
from fsbench.reports.leaderboard.rules import Entry, find_twin
from fsbench.results import Result
from fsbench.results.files import Results, load_results
from fsbench.storage import copy_file
from fsbench.text import one_line

PACKAGES = ("methods", "baselines", "fsbench_methods", "fsbench_baselines")
"""The folders of methods, in a checkout and as installed."""


def submit(
    results: Results,
    *,
    method_file: str | Path | None = None,
    replace: bool = False,
    checkout: str | Path | None = None,
) -> list[Path]:
    """Check results and copy them into the checkout, with the file of a new method. Returns the files that changed.

    Nothing is written unless all pass. A new method is looked for in `method_file`, or as NAME.py in the working
    folder. An entry that fills the same cell of the leaderboard is removed only with `replace`.
    """
    clone, known = Checkout.find(checkout), [*benchmarks().values()]
    present = {file: Result.load(file) for file in entry_files(clone.root)}
    accepted: dict[Path, Result] = {}
    methods: dict[Path, Path] = {}
    replaced, faults, notes = [], [], []
    given = load_results(results)
    has_real_ones = any(each.benchmark != QUICK for each in given)
    for result in given:
        if result.benchmark == QUICK and has_real_ones:
            notes.append(f"Leaving out {result.file_name}, which is only a first look.")
            continue
        if result in [*present.values(), *accepted.values()]:
            notes.append(f"{result.file_name} is already on the leaderboard.")
            continue
        try:
            entry = Entry.admit(result, known)
            methods |= _new_method(result, clone, method_file)
            if twin := find_twin(result, accepted):
                raise FsbenchError(f"{twin.name} holds the same set-up and task. Submit one of them.")
            if twin := find_twin(result, present):
                if not replace:
                    raise FsbenchError(f"The entry {twin.name} holds the same set-up and task. --replace removes it.")
                replaced.append(twin)
            target = clone.results / entry.benchmark.name / result.file_name
            if target != twin and target in present | accepted:
                raise FsbenchError("Another result has the same key, so one of them was edited. Run it again.")
            accepted[target] = result
            if reasons := entry.unranked_because:
                notes.append(f"{result.file_name} will be unranked: {', '.join(reasons)}.")
        except FsbenchError as error:
            faults.append(one_line(f"{result.file_name}: {error}"))
    if faults:
        raise FsbenchError("\n".join(["Nothing was submitted.", *faults]))

    for target, source in methods.items():
        copy_file(source, target)
        notes.append(f"methods/{target.name} is the one that counts from now on. You can delete {source}.")
    for target, result in accepted.items():
        result.save(target.parent)
    for file in set(replaced) - accepted.keys():
        file.unlink()
    for each in notes:
        note(each)
    return [*dict.fromkeys([*methods, *accepted, *replaced])]


def _new_method(result: Result, clone: Checkout, given: str | Path | None) -> dict[Path, Path]:
    """The method's place in the checkout and its file, unless it is there already. Its code must be the result's."""
    name = result.method
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise FsbenchError(f"{name!r} cannot name a file in methods/. Use letters, digits and _, and run it again.")
    existing = clone.method_file(name)
    file = existing or Path(given or f"{name}.py").expanduser()
    if not file.is_file():
        raise FsbenchError(f"The checkout has no method {name}, and there is no {file}. Pass --method-file FILE.")
    method = checked_method(result, file)
    if not is_same_code(result, method):
        other = " If yours is another method of that name, rename it." if existing else ""
        raise FsbenchError(f"It was made by other code than {file} now holds. Run it again.{other}")
    if existing:
        return {}
    imported = method.source.files[1:] if method.source else ()
    if beside := [each.name for each in imported if each.parent.name not in PACKAGES]:
        raise FsbenchError(
            f"{file.name} imports {beside[0]}, which would not come along. Move that code into {file.name}, or to "
            f"methods/_{beside[0]} and import it from fsbench_methods; then run it again."
        )
    return {clone.root / "methods" / f"{name}.py": file}
