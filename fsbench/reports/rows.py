"""Results arranged as rows of set-ups and columns of tasks, and ranked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from fsbench.errors import FsbenchError
from fsbench.mappings import grouped
from fsbench.progress import note
from fsbench.reports.grid import MISSING, Cell
from fsbench.reports.names import Name, name_results
from fsbench.results import Cost, Result, mean_interval
from fsbench.results.paired import episode_mismatch
from fsbench.results.ranks import tied_ranks
from fsbench.text import one_line

QUERIES = 75
"""In the episode that the audit counts."""


@dataclass(frozen=True)
class Column:
    """A data set and a protocol. `marks` say how the data departs from the test split as published."""

    dataset: str
    protocol: str
    marks: tuple[str, ...] = ()

    def title(self, protocol: bool = True) -> str:
        marks = f" ({', '.join(self.marks)})" if self.marks else ""
        return self.dataset + (f" {self.protocol}" if protocol else "") + marks


@dataclass(frozen=True)
class Score:
    mean: float
    ci95: float | None
    results: Sequence[Result] = ()
    """One for each training seed; none for a published figure."""
    spread: float | None = None
    """The standard deviation between training seeds."""
    decimals: int = 2

    def cell(self, bold: bool = False) -> Cell:
        text = f"{self.mean:.{self.decimals}f}" + ("" if self.ci95 is None else f" ± {self.ci95:.{self.decimals}f}")
        extras = {"ci95": self.ci95}
        if self.spread is not None:
            text += f" (sd {self.spread:.2f}, {len(self.results)} seeds)"
            extras |= {"sd": self.spread, "seeds": len(self.results)}
        return Cell(text, self.mean, extras, bold)


@dataclass(frozen=True, eq=False)
class Row:
    name: Name
    scores: Mapping[Column, Score]

    @property
    def results(self) -> list[Result]:
        return [result for score in self.scores.values() for result in score.results]


def episode_macs(cost: Cost) -> int:
    """One whole 5w5s episode: adapting, then every query."""
    return cost.adapt_macs + QUERIES * cost.query_macs


def make_rows(results: Sequence[Result], pool_seeds: bool = False, leaderboard: bool = False) -> list[Row]:
    """Rows in the order of their first results. On the `leaderboard`, all copies of a data set are faithful ones."""
    names = name_results(results, pool_seeds, leaderboard)
    columns = [Column(each.dataset, each.protocol) for each in results] if leaderboard else columns_for(results)
    rows = []
    for name, places in grouped(range(len(results)), names.__getitem__).items():
        cells = grouped(places, columns.__getitem__).items()
        rows.append(Row(name, {column: _score(name, [results[each] for each in runs]) for column, runs in cells}))
    return rows


def columns_for(results: Sequence[Result]) -> list[Column]:
    """Each result's column. Different copies of a data set never share one."""
    plain = [Column(each.dataset, each.protocol, _marks(each)) for each in results]
    columns = list(plain)
    for column, places in grouped(range(len(results)), plain.__getitem__).items():
        if len({results[place].data.fingerprint for place in places}) > 1:
            for place in places:
                columns[place] = replace(column, marks=(*column.marks, f"copy {results[place].data.fingerprint[:8]}"))
    return columns


def columns_of(rows: Iterable[Row]) -> list[Column]:
    """Data sets in the order met, and each one's protocols by their numbers."""

    def numbers(column: Column) -> tuple[list[int], str]:
        return [int(each) for each in re.findall(r"\d+", column.protocol)], column.title()

    found = dict.fromkeys(column for row in rows for column in row.scores)
    return [each for same in grouped(found, lambda each: each.dataset).values() for each in sorted(same, key=numbers)]


def ranks(rows: Sequence[Row], column: Column) -> dict[Row, float]:
    """Among the rows that have a score there."""
    scores = {row: row.scores[column] for row in rows if column in row.scores}
    found = tied_ranks([each.mean for each in scores.values()], [each.ci95 or 0 for each in scores.values()])
    return dict(zip(scores, found, strict=True))


def score_cells(rows: Sequence[Row], columns: Mapping[str, Column], ranked: bool = True) -> dict[Row, dict[str, Cell]]:
    """Each row's name and scores under the `columns`' titles, with the best and its ties in bold.

    Only rows that fill every column get a mean, and an average rank among themselves.
    """
    lines = {row: {"Method": Cell(row.name.method), "Backbone": Cell(row.name.backbone)} for row in rows}
    for title, column in columns.items():
        places = ranks(rows, column) if ranked else {}
        best = min(places.values()) if len(places) > 1 else None
        for row, line in lines.items():
            score = row.scores.get(column)
            line[title] = score.cell(bold=row in places and places[row] == best) if score else MISSING
    if len(columns) > 1:
        complete = [row for row in rows if all(column in row.scores for column in columns.values())]
        pool = [ranks(complete, column) for column in columns.values()]
        for row, line in lines.items():
            line["Mean"] = line["Avg. rank"] = MISSING
            if row in complete:
                line["Mean"] = number(fmean(row.scores[column].mean for column in columns.values()))
                line["Avg. rank"] = number(fmean(each[row] for each in pool)) if ranked and complete[1:] else MISSING
    return lines


def number(value: float, form: str = ".2f") -> Cell:
    return Cell(format(value, form), value)


def _marks(result: Result) -> tuple[str, ...]:
    data = result.data
    marks = {
        result.split: result.split != "test",
        f"{data.status} copy": data.status in ("partial", "altered"),
        f"without {len(data.excluded_classes)} classes": bool(data.excluded_classes),
        "classes seen in training": bool(data.seen_classes),
    }
    return tuple(mark for mark, applies in marks.items() if applies)


def _score(name: Name, results: Sequence[Result]) -> Score:
    """Training seeds are pooled episode by episode, so the interval still measures episode sampling alone."""
    seeds = grouped(results, lambda each: each.weights.training and each.weights.training.seed)
    runs = [_longest(name, repeats) for repeats in seeds.values()]
    if len(runs) == 1:
        return Score(runs[0].accuracy, runs[0].ci95, runs)
    for run in runs[1:]:
        if reason := episode_mismatch(runs[0], run):
            raise FsbenchError(f"The runs of {one_line(str(name))} cannot be pooled: {reason}. Leave one out.")
    episodes = list(zip(*(run.episode_accuracies for run in runs), strict=False))
    mean, ci95 = mean_interval([fmean(episode) for episode in episodes])
    return Score(mean, ci95, runs, stdev(map(fmean, zip(*episodes, strict=True))))


def _longest(name: Name, repeats: Sequence[Result]) -> Result:
    """Of equally long runs, the last."""
    kept = max(reversed(repeats), key=lambda each: each.episodes)
    if any(each.episode_accuracies != kept.episode_accuracies for each in repeats):
        where = f"{name} has {len(repeats)} results on {kept.dataset} {kept.protocol}"
        note(one_line(f"{where}. Using {kept.file_name}, with {kept.episodes} episodes."))
    return kept
