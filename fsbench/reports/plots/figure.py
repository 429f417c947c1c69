"""What all plots share. Matplotlib's global state is left alone."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fsbench.errors import FsbenchError
from fsbench.storage import atomic
from fsbench.text import one_line

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
"""After Okabe and Ito: colour-blind readers can tell them apart."""
MARKERS = "osD^vPX*<>h"
FORMATS = ("png", "pdf", "svg")
PANEL = (5.2, 3.7)


def style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def literal(text: str) -> str:
    """Text that Matplotlib does not read as mathematics."""
    return one_line(text).replace("$", r"\$")


def panels(count: int, across: int = 3, size: tuple[float, float] = PANEL) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, across), math.ceil(count / across)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_axisbelow(True)
        each.grid(color="0.92")
    return figure, axes


def add_legend(figure: Figure, handles: dict[str, Line2D]) -> None:
    """Under the panels, in as many columns as fit. The figure grows to hold it."""
    width, height = figure.get_size_inches()
    columns = max(1, int(width / (0.6 + 0.066 * max(map(len, handles)))))
    figure.set_size_inches(width, height + 0.2 * math.ceil(len(handles) / columns))
    labels = [*map(literal, handles)]
    figure.legend(handles.values(), labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)


def write_figure(figure: Figure, file: Path | BinaryIO, format: str) -> None:
    """The same figure gives the same bytes, and a PDF embeds the TrueType fonts that publishers ask for."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    with matplotlib.rc_context({"svg.hashsalt": "fsbench", "pdf.fonttype": 42}):
        figure.savefig(file, format=format, dpi=150, metadata=undated, bbox_inches="tight")


def check_out(out: str | Path | None) -> None:
    if out is not None and Path(out).suffix[1:].lower() not in FORMATS:
        raise FsbenchError(f"A plot cannot be saved as {out}. End the name with .png, .pdf or .svg.")


def finish(figure: Figure, out: str | Path | None) -> Figure:
    check_out(out)
    if out is not None:
        with atomic(Path(out).expanduser()) as temporary:
            write_figure(figure, temporary, Path(out).suffix[1:].lower())
    return figure
