"""A table as plain text and numbers, and its four formats. Whatever a name holds, it stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from tabulate import tabulate

from fsbench.errors import unknown
from fsbench.text import markdown, one_line

_LATEX = str.maketrans(
    {each: "\\" + each for each in "#$%&_{}"}
    | {each: "{" + each + "}" for each in "[]*"}  # after \\, these would be read as its options
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "–": "--",
    }
)


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | None = None
    """The number that the text shows."""
    extras: Mapping[str, float | None] = field(default_factory=dict)
    """Further numbers of the text, which get their own CSV columns."""
    bold: bool = False


MISSING = Cell("–")
Line = Mapping[str, Cell]
"""A row's cells by header."""


@dataclass(frozen=True)
class Grid:
    sections: Mapping[str, Sequence[Line]]
    """Rows by heading. The heading of the first can be empty."""
    notes: Sequence[str] = ()

    @property
    def lines(self) -> list[Line]:
        return [line for section in self.sections.values() for line in section]

    @property
    def headers(self) -> list[str]:
        """Without those that have nothing to show in any row."""
        names = dict.fromkeys(name for line in self.lines for name in line)
        return [name for name in names if any(line.get(name, MISSING) not in (MISSING, Cell()) for line in self.lines)]

    def is_numeric(self, header: str) -> bool:
        return any(line[header].value is not None for line in self.lines if header in line)

    def render(self, format: str = "terminal", ansi: bool = False) -> str:
        """Without `ansi`, the terminal format has a star in place of bold type."""
        if format == "csv":
            return self._csv()
        if format not in _STYLES:
            raise unknown("format", format, [*_STYLES, "csv"])
        style, headers = _STYLES[format], self.headers
        bold = "\x1b[1m{}\x1b[0m" if ansi and format == "terminal" else style.bold

        def text(cell: Cell) -> str:
            return (bold if cell.bold else "{}").format(style.escape(cell.text))

        rows = [[text(line.get(name, Cell())) for name in headers] for line in self.lines]
        sides = ["right" if self.is_numeric(name) else "left" for name in headers]
        laid = tabulate(rows, [*map(style.escape, headers)], style.layout, disable_numparse=True, colalign=sides)
        rest = iter(laid.splitlines())
        if format == "latex":
            rules = iter([r"\toprule", r"\midrule", r"\bottomrule"])
            rest = (next(rules) if line == r"\hline" else line for line in rest)
        lines = [*islice(rest, style.head)]
        for place, (title, section) in enumerate(self.sections.items()):
            if title:
                lines += style.gap if place else ()
                lines.append(style.heading.format(style.escape(title), len(headers), " |" * len(headers)))
            lines += islice(rest, len(section))
        notes = ["", *(style.note.format(style.escape(note)) for note in self.notes)] if self.notes else []
        return "\n".join([*lines, *rest, *notes])

    def _csv(self) -> str:
        records = []
        for title, lines in self.sections.items():
            for line in lines:
                record: dict[tuple[str, str], object] = {("Section", ""): _inert(title)} if title else {}
                for name, cell in line.items():
                    if cell is not MISSING:
                        numbers = {"": cell.value, **cell.extras}.items()
                        record[name, ""] = _inert(cell.text)
                        record |= {(name, extra): f"{number:.6g}" for extra, number in numbers if number is not None}
                records.append(record)
        keys = dict.fromkeys(key for record in records for key in record)
        fields = [key for name in [*self.headers, "Section"] for key in keys if key[0] == name]
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(_inert(" ".join(key)) for key in fields)
        writer.writerows([record.get(key, "") for key in fields] for record in records)
        return text.getvalue().removesuffix("\n")


def latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-\0", one_line(text)).translate(_LATEX).replace("\0", "{}")


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


@dataclass(frozen=True)
class _Style:
    layout: str
    """One of tabulate's, which puts `head` lines above the rows."""
    head: int
    escape: Callable[[str], str]
    bold: str
    heading: str
    """Takes the title, the number of columns and as many Markdown cell ends."""
    gap: tuple[str, ...]
    note: str


_STYLES = {
    "terminal": _Style("simple", 2, one_line, "*{}", "[{0}]", ("",), "{}"),
    "markdown": _Style("pipe", 2, markdown, "**{}**", "| *{0}*{2}", (), "- {}"),
    "latex": _Style(
        "latex_raw",
        4,
        latex,
        r"\textbf{{{}}}",
        r"\multicolumn{{{1}}}{{l}}{{\textit{{{0}}}}} \\",
        (r"\midrule",),
        "% {}",
    ),
}
