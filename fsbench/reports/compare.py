"""`fsbench.compare`"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.reports.grid import Cell, Grid
from fsbench.reports.names import name_results
from fsbench.reports.rows import columns_for, make_rows, number
from fsbench.reports.table import interval_kind
from fsbench.results import Result
from fsbench.results.files import Results, load_results
from fsbench.results.paired import Paired, episode_mismatch, holm, paired_test
from fsbench.text import one_line

LEVEL = 0.05


@dataclass(frozen=True)
class Comparison(Paired):
    first: str
    second: str
    task: str
    interval: str
    p_holm: float
    """Corrected for all the comparisons made together."""


def compare(first: Results, *others: Results) -> list[Comparison]:
    """Paired tests of `first` against each of the `others`, on every data set and protocol that they share.

    With no others, every two results of `first` are compared. Results on different episodes are refused.
    """
    sides = [[result for row in make_rows(load_results(side)) for result in row.results] for side in (first, *others)]
    results = [result for side in sides for result in side]
    names = [one_line(str(name)) for name in name_results(results)]
    count = len(sides[0])
    candidates = [*(product(range(count), range(count, len(results))) if others else combinations(range(count), 2))]
    candidates = [(a, b) for a, b in candidates if results[a] != results[b]]  # A may lie in the others' folder too
    if not candidates:
        raise FsbenchError("A comparison needs two results. Name another file or folder.")

    pairs = [(a, b) for a, b in candidates if _task(results[a]) == _task(results[b])]
    for a, b in pairs or candidates:
        if reason := episode_mismatch(results[a], results[b]):
            raise FsbenchError(
                f"{names[a]} and {names[b]} did not see the same episodes: {reason}. "
                "Run both with the same data, --protocol and --seed."
            )
    paired = {results[place].key for pair in pairs for place in pair}
    for place in (place for place, result in enumerate(results) if result.key not in paired):
        note(one_line(f"Nothing to compare {names[place]} with on {results[place].dataset} {results[place].protocol}."))

    columns = columns_for(results)
    tests = [paired_test(results[a].episode_accuracies, results[b].episode_accuracies) for a, b in pairs]
    return [
        Comparison(
            **vars(test),
            first=names[a],
            second=names[b],
            task=max(columns[a].title(), columns[b].title(), key=len),  # with the marks of either
            interval=interval_kind(results[a].protocol),
            p_holm=adjusted,
        )
        for (a, b), test, adjusted in zip(pairs, tests, holm([test.p for test in tests]), strict=True)
    ]


def comparison_grid(comparisons: Sequence[Comparison]) -> Grid:
    def p_value(p: float) -> Cell:
        return Cell("< 0.0001", p) if p < 1e-4 else number(p, ".4f")

    lines = [
        {
            "A": Cell(each.first),
            "B": Cell(each.second),
            "Task": Cell(each.task),
            "Episodes": number(each.episodes, "d"),
            "A - B": Cell(f"{each.difference:+z.2f} ± {each.ci95:.2f}", each.difference, {"ci95": each.ci95}),
            "Wins": number(each.wins, "d"),
            "Ties": number(each.ties, "d"),
            "Losses": number(each.losses, "d"),
            "p": p_value(each.p),
            "p (Holm)": p_value(each.p_holm),
            "Better": Cell("undecided" if each.p_holm >= LEVEL else "A" if each.difference > 0 else "B"),
        }
        for each in comparisons
    ]
    covers = {
        "episode-sampling": "more episodes of these same images",
        "disjoint-episode": "new images of these same classes",
    }
    notes = [
        f"Points ± 95% paired {kind} interval. It covers {covers[kind]}, not new classes or retraining."
        for kind in dict.fromkeys(each.interval for each in comparisons)
    ]
    return Grid({"": lines}, [*notes, f"Better: where Holm's p is below {LEVEL}."])


def _task(result: Result) -> tuple[str, str, str]:
    return result.dataset, result.split, result.protocol
