"""`fsbench.build_leaderboard`"""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fsbench.mappings import grouped
from fsbench.reports.grid import Cell, Grid
from fsbench.reports.leaderboard.boards import UNRANKED, load_boards
from fsbench.reports.plots.accuracy import plot_cost
from fsbench.reports.plots.figure import write_figure
from fsbench.reports.tracks import TRACKS
from fsbench.results import Result
from fsbench.storage import slug, write_text


def build_leaderboard(out: str | Path = "site", *, checkout: str | Path | None = None) -> list[Path]:
    """Write `index.html`, which needs no other file, and a Markdown file for each benchmark. Returns their paths."""
    boards, out = load_boards(checkout), Path(out).expanduser()
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("index.html.jinja").render(
        boards=boards, tracks=[*TRACKS, UNRANKED], empty=Cell(), Grid=Grid, slug=slug, plots=_plots
    )
    files = {out / "index.html": page}
    for name, same in grouped(boards, lambda board: board.benchmark.name).items():
        parts = [f"# {same[0].benchmark.summary}", *(board.render("markdown", published=True) for board in same)]
        files[out / f"{name}.md"] = "\n\n".join(parts)
    for file, text in files.items():
        write_text(file, text + "\n")
    return [*files]


def _plots(results: Sequence[Result]) -> dict[str, str]:
    """A picture of accuracy against cost, as a data address, for each data set with more than one result."""
    pictures = {}
    for dataset, same in grouped(results, lambda each: each.dataset).items():
        if len(same) > 1:
            picture = io.BytesIO()
            write_figure(plot_cost(same), picture, "svg")
            pictures[dataset] = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return pictures
