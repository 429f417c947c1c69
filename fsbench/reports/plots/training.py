"""Training curves, from the `metrics.jsonl` of each stage of a checkpoint."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.reports.plots.figure import add_legend, finish, literal, panels, style

METRICS = {"loss": "Loss", "val_accuracy": "Validation accuracy (%)"}
Curves = dict[str, dict[float, float]]
"""By metric and step."""


def plot_training(checkpoints: str | Path | Sequence[str | Path], out: str | Path | None = None) -> Figure:
    """Loss and validation accuracy against steps: a column for each stage, and a line for each checkpoint."""
    folders = [Path(each) for each in ([checkpoints] if isinstance(checkpoints, str | Path) else checkpoints)]
    stages: dict[str, dict[int, Curves]] = {}
    depths: dict[str, int] = {}
    for index, folder in enumerate(folders):
        files = sorted(folder.expanduser().glob("stages/*/metrics.jsonl"))
        logs = {file.parent: curves for file in files if (curves := _read(file))}
        if not logs:
            raise FsbenchError(f"{folder} has no steps in stages/*/metrics.jsonl. Name a folder of `fsbench train`.")
        for path, curves in logs.items():
            stages.setdefault(path.name, {})[index] = curves
            depths[path.name] = max(depths.get(path.name, 0), _depth(path))
    stages = {name: stages[name] for name in sorted(stages, key=lambda name: depths[name] or math.inf)}

    metrics = [name for name in METRICS if any(name in each for runs in stages.values() for each in runs.values())]
    figure, axes = panels(len(metrics) * len(stages), across=len(stages), size=(4.2, 2.8))
    handles = {}
    for panel, (metric, stage) in zip(axes, ((each, name) for each in metrics for name in stages), strict=True):
        for index, curves in stages[stage].items():
            if points := sorted(curves.get(metric, {}).items()):
                size = 4 if len(points) < 40 else 0
                (handles[index],) = panel.plot(*zip(*points, strict=True), linewidth=1.3, ms=size, **style(index))
        if metric != metrics[0]:
            panel.sharex(axes[[*stages].index(stage)])
        if not panel.lines:
            panel.set_axis_off()
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.set(title=literal(stage) if metric == metrics[0] else "", xlabel="Step", ylabel=METRICS[metric])
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else [*map(str, folders)]
    add_legend(figure, {names[index]: handles[index] for index in sorted(handles)})
    return finish(figure, out)


def _depth(stage: Path) -> int:
    """How many stages it took to make this one, itself included. An unfinished one has no config, and gets 0."""
    with suppress(FileNotFoundError, ValueError, KeyError):
        return len(json.loads((stage / "config.json").read_bytes())["recipe"]["stages"])
    return 0


def _read(file: Path) -> Curves:
    """A resumed run logs some steps twice, and the later line counts. A killed one can leave half a line."""
    curves: Curves = {}
    for number, line in enumerate(file.read_bytes().splitlines(), start=1):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            record = json.loads(line) if line.strip() else {}
            for metric in METRICS:
                if record.get(metric) is not None:
                    step, value = float(record["step"]), float(record[metric])
                    curves.setdefault(metric, {})[step] = value
            continue
        note(f"Skipping line {number} of {file}: it is not a record of a step.")
    return curves
