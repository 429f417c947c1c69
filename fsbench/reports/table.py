"""`fsbench.table`"""

from collections.abc import Sequence
from statistics import fmean

from fsbench.errors import unknown
from fsbench.progress import note
from fsbench.reports.grid import Cell, Grid, Line
from fsbench.reports.published import Source, published_sources
from fsbench.reports.rows import Row, columns_of, episode_macs, make_rows, number, score_cells
from fsbench.results import Result
from fsbench.results.files import Results, load_results


def table(
    results: Results = (),
    format: str = "terminal",
    *,
    costs: bool = False,
    pool_seeds: bool = False,
    published: bool = False,
    sources: Sequence[str] = (),
    ansi: bool = False,
) -> str:
    """Methods by data sets, as `terminal`, `markdown`, `latex` or `csv` text.

    `published` adds the papers' main tables for the same data sets, and `sources` just the named ones. With `sources`
    and no results, they are shown and ranked on their own.
    """
    chosen = _sources(published, sources)
    rows = make_rows(load_results(results), pool_seeds) if results or not sources else []
    found = columns_of(rows or [row for source in chosen for track in source.tracks.values() for row in track])
    shared = len(found) > 1 and len({column.protocol for column in found}) == 1 and format != "csv"
    columns = {column.title(protocol=not shared): column for column in found}

    lines = [line | (cost_cells(row) if costs else {}) for row, line in score_cells(rows, columns).items()]
    theirs: dict[str, list[Line]] = {}
    citations = []
    for source in chosen:
        if sections := source.sections(columns, ranked=not rows):
            theirs |= sections
            citations.append(source.citation)
    if chosen and not theirs:
        note("No published figures match these data sets and protocols.")

    notes = [f"Protocol: {found[0].protocol}."] if shared else []
    notes += describe_intervals([result for row in rows for result in row.results])
    grid = Grid(({"Measured" if theirs else "": lines} if rows else {}) | theirs, notes)
    if any(cell.bold for line in grid.lines for cell in line.values()):
        mark = "*" if format == "terminal" and not ansi else "Bold"
        notes.append(f"{mark}: the best, and its ties by Meta-Dataset's rule.")
    if "Avg. rank" in grid.headers:
        notes.append("Ranks are among the rows of one section that fill every column.")
    if len(columns) > 1 and rows and "Mean" not in grid.headers:
        notes.append("No row fills every column, so there are no means or average ranks.")
    if costs and rows:
        notes.append("GMACs are for one 5w5s episode. Seconds depend on the machine and on what was cached.")
    notes += [f"Published: {citation}." for citation in dict.fromkeys(citations)]
    return grid.render(format, ansi)


def cost_cells(row: Row) -> dict[str, Cell]:
    """Means over the row's results."""
    results = row.results
    return {
        "Params (M)": number(fmean(each.audit.backbone_params for each in results) / 1e6, ".1f"),
        "Trainable (M)": number(fmean(each.audit.trainable_params for each in results) / 1e6, ".3f"),
        "GMACs": gmacs_cell(row),
        "s/episode": number(fmean(each.seconds / each.episodes for each in results), ".3f"),
    }


def gmacs_cell(row: Row) -> Cell:
    """Marked as a lower bound where some work cannot be counted."""
    gmacs = fmean(episode_macs(each.audit) for each in row.results) / 1e9
    bound = "> " if any(each.audit.uncounted for each in row.results) else ""
    return Cell(bound + format(gmacs, ",.0f" if gmacs >= 100 else ".2f"), gmacs)


def describe_intervals(results: Sequence[Result]) -> list[str]:
    """What the ± stands for, with the episodes and the reuse of images behind it."""

    def span(values: list[float], form: str) -> str:
        return " to ".join(dict.fromkeys(format(each, form) for each in (min(values), max(values))))

    notes = []
    for kind in dict.fromkeys(interval_kind(each.protocol) for each in results):
        same = [each for each in results if interval_kind(each.protocol) == kind]
        notes.append(
            f"Accuracy in percent ± 95% {kind} interval: {span([each.episodes for each in same], ',')} episodes from "
            f"{span([each.data.images for each in same], ',')} images, "
            f"{span([each.data.reuse for each in same], '.1f')} draws an image."
        )
    return notes


def interval_kind(protocol: str) -> str:
    return "disjoint-episode" if protocol.endswith("-disjoint") else "episode-sampling"


def _sources(published: bool, names: Sequence[str]) -> list[Source]:
    known = published_sources() if published or names else {}
    for name in set(names) - known.keys():
        raise unknown("source", name, known)
    return [known[name] for name in names] or [source for source in known.values() if not source.ablation]
