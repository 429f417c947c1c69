"""Accuracy against cost, shots and ways."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fsbench.episodes import FixedProtocol, parse_protocol
from fsbench.errors import FsbenchError, unknown
from fsbench.reports.plots.figure import add_legend, finish, literal, panels, style
from fsbench.reports.rows import Column, Row, Score, columns_of, episode_macs, make_rows
from fsbench.results import Result
from fsbench.results.files import Results, load_results

COSTS: dict[str, tuple[str, Callable[[Result], float]]] = {
    "macs": ("GMACs for one 5w5s episode", lambda each: episode_macs(each.audit) / 1e9),
    "params": ("Backbone parameters (millions)", lambda each: each.audit.backbone_params / 1e6),
    "seconds": ("Seconds an episode, as recorded", lambda each: each.seconds / each.episodes),
}
Point = tuple[float, float]


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """The (cost, accuracy) points that no other beats on one without losing on the other, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda each: (each[0], -each[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return front


def plot_cost(results: Results, out: str | Path | None = None, *, cost: str = "macs") -> Figure:
    """Accuracy against `macs`, `params` or `seconds` with the Pareto front: a panel for each data set and protocol."""
    if cost not in COSTS:
        raise unknown("cost", cost, COSTS)
    label, measure = COSTS[cost]
    rows = make_rows(load_results(results))
    columns = columns_of(rows)
    figure, axes = panels(len(columns))
    for panel, column in zip(axes, columns, strict=True):
        points = []
        for index, row in enumerate(rows):
            if score := row.scores.get(column):
                points.append((measure(score.results[0]), score.mean))
                _draw(panel, index, {points[-1][0]: score})
        costs = [each for each, _ in points]
        if min(costs) > 0 and max(costs) > 5 * min(costs):
            panel.set_xscale("log")
            panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(costs) < 300 * min(costs) else (1,)))
            panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            panel.xaxis.set_minor_formatter(NullFormatter())
        front = pareto_front(points)
        steps = zip(*front, (max(costs), front[-1][1]), strict=True)
        (line,) = panel.step(*steps, where="post", color="0.55", linestyle="--", linewidth=1, zorder=1)
        _label(panel, column, label)
    handles = {}
    for row, (name, handle) in zip(rows, _handles(rows).items(), strict=True):
        bound = cost == "macs" and any(each.audit.uncounted for each in row.results)
        handles[f"{name}, lower bound on cost" if bound else name] = handle
    add_legend(figure, handles | {"Pareto front": line})
    return finish(figure, out)


def plot_shots(results: Results, out: str | Path | None = None) -> Figure:
    """Accuracy against shots, from results whose protocols differ in nothing else."""
    return finish(_sweep(results, "shots", "--protocol 5w1s --protocol 5w5s"), out)


def plot_ways(results: Results, out: str | Path | None = None) -> Figure:
    """Accuracy against ways, from results whose protocols differ in nothing else."""
    return finish(_sweep(results, "ways", "--protocol 5w1s --protocol 10w1s"), out)


def _sweep(results: Results, axis: str, example: str) -> Figure:
    rows = make_rows(load_results(results))
    sweeps: dict[Column, dict[int, Column]] = {}
    for column in columns_of(rows):
        if isinstance(protocol := parse_protocol(column.protocol), FixedProtocol):
            count, letter = getattr(protocol, axis), axis[0]
            pattern = protocol.name.replace(f"{count}{letter}", ("K" if axis == "shots" else "N") + letter, 1)
            sweeps.setdefault(replace(column, protocol=pattern), {})[count] = column
    sweeps = {family: columns for family, columns in sweeps.items() if len(columns) > 1}
    if not sweeps:
        raise FsbenchError(f"No two of these results differ in their {axis} alone. Run with, say, {example}.")

    swept = {column for columns in sweeps.values() for column in columns.values()}
    figure, axes = panels(len(sweeps))
    for panel, (family, columns) in zip(axes, sweeps.items(), strict=True):
        for index, row in enumerate(rows):
            _draw(panel, index, {count: row.scores[each] for count, each in columns.items() if each in row.scores})
        if max(columns) > 10 * min(columns):
            panel.set_xscale("log")
            panel.minorticks_off()
        panel.set_xticks([*columns], [*map(str, columns)])
        _label(panel, family, axis.capitalize())
    handles = _handles(rows)  # of all the rows, so that each has the colour that it has in the other plots
    add_legend(figure, {str(row.name): handles[str(row.name)] for row in rows if swept & row.scores.keys()})
    return figure


def _label(panel: Axes, column: Column, across: str) -> None:
    low, high = panel.get_ylim()
    panel.set(title=literal(column.title()), xlabel=across, ylabel="Accuracy (%)", ylim=(max(low, -1), min(high, 101)))


def _draw(panel: Axes, index: int, scores: dict[float, Score]) -> None:
    places = sorted(scores)
    means, errors = [scores[each].mean for each in places], [scores[each].ci95 or 0 for each in places]
    panel.errorbar(places, means, errors, capsize=2, linewidth=1.3, markersize=5, **style(index))


def _handles(rows: Sequence[Row]) -> dict[str, Line2D]:
    return {str(row.name): Line2D([], [], linestyle="", **style(index)) for index, row in enumerate(rows)}
