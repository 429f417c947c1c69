"""Published figures, kept in `leaderboards/published/`. They are ranked only within their own source and track."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from fsbench.mappings import grouped
from fsbench.reports.grid import Line
from fsbench.reports.names import Name
from fsbench.reports.rows import Column, Row, Score, score_cells
from fsbench.reports.tracks import track_for
from fsbench.storage import shipped
from fsbench.tomlfile import read_toml


@dataclass(frozen=True)
class Source:
    """One table of a paper."""

    title: str
    citation: str
    ablation: bool
    tracks: Mapping[str, Sequence[Row]]

    def sections(self, columns: Mapping[str, Column], ranked: bool = True) -> dict[str, list[Line]]:
        """The rows that have a figure in any of the columns, by heading. The tie rule needs intervals to rank them."""
        sections: dict[str, list[Line]] = {}
        for track, rows in self.tracks.items():
            if shown := [row for row in rows if row.scores.keys() & columns.values()]:
                intervals = all(score.ci95 is not None for row in shown for score in row.scores.values())
                sections[f"{self.title}: {track}"] = [*score_cells(shown, columns, ranked and intervals).values()]
        return sections


def published_sources() -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for paper in map(read_toml, sorted(shipped("published").glob("*.toml"))):
        sources |= {name: _source(table, paper["citation"]) for name, table in paper["tables"].items()}
    return sources


def _source(table: dict[str, Any], citation: str) -> Source:
    columns = [Column(*each) for each in product(table["datasets"], table["protocols"])]

    def row(entry: dict[str, Any]) -> Row:
        scores = {column: _score(text) for column, text in zip(columns, entry["figures"], strict=True) if text}
        return Row(Name(entry["method"], entry.get("backbone", "")), scores)

    by_track = grouped(table["rows"], lambda entry: track_for(entry["pretraining"]))
    tracks = {track: [*map(row, entries)] for track, entries in by_track.items()}
    return Source(table["title"], citation, table.get("ablation", False), tracks)


def _score(text: str) -> Score:
    mean, _, ci95 = text.partition(" ± ")
    return Score(float(mean), float(ci95) if ci95 else None, decimals=len(mean.partition(".")[2]))
