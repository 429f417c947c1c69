"""The leaderboard's tables: one board for each benchmark and protocol."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fsbench.data import Benchmark, benchmarks, load_benchmark
from fsbench.errors import FsbenchError
from fsbench.mappings import grouped
from fsbench.progress import note
from fsbench.reports.grid import Cell, Grid, Line
from fsbench.reports.leaderboard.checkout import entry_files
from fsbench.reports.leaderboard.recipe import commands
from fsbench.reports.leaderboard.rules import Entry, unpinned_copy
from fsbench.reports.published import Source, published_sources
from fsbench.reports.rows import Column, Row, make_rows, number, ranks, score_cells
from fsbench.reports.table import describe_intervals, gmacs_cell
from fsbench.reports.tracks import TRACKS, overlap, pretraining_of, track_for
from fsbench.results import Result
from fsbench.text import markdown, one_line

UNRANKED = "Unranked"


@dataclass(frozen=True)
class Board:
    benchmark: Benchmark
    protocol: str
    results: Sequence[Result]
    sources: Sequence[Source] = ()
    copy: str = ""
    """Names the data set and its copy, on a board for one that is not the most used."""

    @property
    def title(self) -> str:
        protocol = "" if self.protocol == self.benchmark.name else f" {self.protocol}"
        return self.benchmark.name + protocol + (f" ({self.copy})" if self.copy else "")

    @property
    def columns(self) -> dict[str, Column]:
        datasets = self.benchmark.datasets
        return {name if datasets[1:] else "Accuracy": Column(name, self.protocol) for name in datasets}

    @cached_property
    def sections(self) -> dict[str, dict[Row, Line]]:
        """The measured rows of each track, best first, and then the unranked ones."""

        def section(result: Result) -> str:
            return UNRANKED if self._entry(result).unranked_because else track_for(self._pretraining(result))

        members = grouped(self.results, section)
        return {name: self._lines(members[name], name != UNRANKED) for name in (*TRACKS, UNRANKED) if name in members}

    @property
    def measured(self) -> Grid:
        grid = Grid({name: [*lines.values()] for name, lines in self.sections.items()})
        notes = describe_intervals(self.results)
        if len(self.columns) > 1 and self.results:
            notes.append(f"In brackets: the rank on that data set. An average needs all {len(self.columns)} data sets.")
        if copies := {f"{each.dataset} {copy[:8]}" for each in self.results if (copy := unpinned_copy(each))}:
            notes.append(f"Copies of the data, by fingerprint: {', '.join(sorted(copies))}.")
        return replace(grid, notes=notes)

    @property
    def published(self) -> list[tuple[Source, Grid]]:
        found = [(source, source.sections(self.columns)) for source in self.sources]
        return [(source, Grid(sections, [f"From {source.citation}."])) for source, sections in found if sections]

    def commands(self, row: Row) -> list[str]:
        return [*dict.fromkeys(line for result in row.results for line in commands(self._entry(result)))]

    def render(self, format: str, published: bool, ansi: bool = False) -> str:
        def heading(text: str) -> str:
            return f"## {markdown(text)}" if format == "markdown" else f"{text}\n{'=' * len(text)}"

        measured = self.measured.render(format, ansi) if self.results else "No results yet."
        parts = [heading(f"{self.title}: measured"), measured]
        if published and (papers := [grid for source, grid in self.published if not source.ablation]):
            parts += [
                heading(f"{self.title}: published, not verified"),
                *(grid.render(format, ansi) for grid in papers),
            ]
        return "\n\n".join(parts)

    def _entry(self, result: Result) -> Entry:
        return Entry(result, self.benchmark)

    def _pretraining(self, result: Result) -> str:
        return pretraining_of(result, self.benchmark.datasets)

    def _lines(self, results: Sequence[Result], ranked: bool) -> dict[Row, Line]:
        rows = make_rows(results, leaderboard=True)
        lines = score_cells(rows, self.columns, ranked)
        for title, column in self.columns.items() if ranked else ():
            for row, rank in ranks(rows, column).items():
                cell = lines[row][title]
                if len(self.columns) > 1:
                    lines[row][title] = replace(cell, text=f"{cell.text} ({rank:g})")
                else:
                    lines[row]["Rank"] = number(rank, "g")

        def standing(row: Row) -> tuple[float, ...]:
            average = lines[row].get("Avg. rank", Cell()).value
            return -len(row.scores), average or 0, -sum(score.mean for score in row.scores.values())

        return {row: {**lines[row], **self._facts(row)} for row in sorted(rows, key=standing)}

    def _facts(self, row: Row) -> Line:
        results, first = row.results, row.results[0]
        pretraining = self._pretraining(first)
        entries = [*map(self._entry, results)]
        overlaps = {
            each.dataset: ["trained on some" if each.data.seen_classes else overlap(pretraining, each.dataset)]
            for each in results
        }
        return {
            "Episodes": number(min(each.episodes for each in results), "d"),
            "Pixels": number(first.image_size, "d"),
            "Pipeline": Cell(first.pipeline),
            "Pre-training": Cell(pretraining),
            "Class overlap": _summary(overlaps),
            "Transductive": Cell("yes" if first.transductive else "no"),
            "GMACs": gmacs_cell(row),
            "Notes": _summary({each.result.dataset: [*each.unranked_because, *each.caveats] for each in entries}),
        }


def load_boards(checkout: str | Path | None = None) -> list[Board]:
    """The boards that have something to show. An entry that breaks the rules is reported and left out."""
    known, sources = [*benchmarks().values()], [*published_sources().values()]
    entries = []
    for file in entry_files(checkout):
        try:
            entries.append(Entry.admit(Result.load(file), known))
        except FsbenchError as error:
            note(one_line(f"Leaving out {file.name}: {error}"))
    tasks = grouped(entries, lambda each: (each.benchmark.name, each.result.protocol))
    boards = []
    for benchmark in known:
        for protocol in benchmark.protocols:
            copies = _by_copy([each.result for each in tasks.get((benchmark.name, protocol), [])])
            boards.append(Board(benchmark, protocol, copies.pop("", []), sources))
            boards += [Board(benchmark, protocol, results, copy=copy) for copy, results in copies.items()]
    return sorted((board for board in boards if board.results or board.published), key=lambda board: not board.results)


def show_leaderboard(
    benchmark: str | None = None, *, published: bool = False, checkout: str | Path | None = None, ansi: bool = False
) -> str:
    """The measured results as terminal tables, and with `published` the papers' figures under them."""
    boards = load_boards(checkout)
    if benchmark:
        name = load_benchmark(benchmark).name
        boards = [board for board in boards if board.benchmark.name == name]
    shown = [board.render("terminal", published, ansi) for board in boards if board.results or published]
    return "\n\n".join(shown) or "No measured results yet. --published shows the papers' figures."


def _by_copy(results: Sequence[Result]) -> dict[str, list[Result]]:
    """Each data set's most used copy and Meta-Dataset's records go under "", and every other copy under its name."""
    uses = Counter((each.dataset, copy) for each in results if (copy := unpinned_copy(each)))
    usual = dict(sorted(uses, key=lambda each: (uses[each], each)))  # of a data set's copies, the last stays

    def name(result: Result) -> str:
        copy = unpinned_copy(result)
        return f"{result.dataset} copy {copy[:8]}" if copy and copy != usual[result.dataset] else ""

    return grouped(results, name)


def _summary(facts: Mapping[str, Iterable[str]]) -> Cell:
    """The facts of each data set, naming the data sets only for a fact that does not hold for all."""
    holders = grouped(((fact, dataset) for dataset, each in facts.items() for fact in each), lambda pair: pair[0])
    texts = (
        fact if len(pairs) == len(facts) else f"{fact} ({', '.join(dataset for _, dataset in pairs)})"
        for fact, pairs in holders.items()
    )
    return Cell("; ".join(texts))
