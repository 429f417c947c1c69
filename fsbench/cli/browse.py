"""Looking before running: `list` and `episodes`."""

import inspect
import json
from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

import fsbench
from fsbench.cli import options
from fsbench.errors import unknown

Rows = list[dict[str, object]]


def list_(kind: Annotated[str, Argument(help="methods, backbones, datasets, benchmarks or pipelines.")]) -> None:
    """Show what there is to choose from."""
    from tabulate import tabulate

    kinds: dict[str, Callable[[], Rows]] = {
        each.__name__.lstrip("_"): each for each in (_methods, _backbones, _datasets, _benchmarks, _pipelines)
    }
    if kind not in kinds:
        raise unknown("list", kind, kinds)
    print(tabulate(kinds[kind](), headers="keys"))


def _methods() -> Rows:
    from fsbench.method import registered_methods, settings_of

    return [
        {
            "name": name,
            "summary": (inspect.getdoc(method) or "").partition("\n")[0],
            "settings": " ".join(f"{key}={value}" for key, value in settings_of(method).items()),
        }
        for name, method in registered_methods().items()
    ]


def _backbones() -> Rows:
    from fsbench.backbones import BACKBONES

    return [
        {"name": name, "summary": each.summary, "pixels": each.image_size, "pre-training": each.pretraining}
        for name, each in BACKBONES.items()
    ]


def _datasets() -> Rows:
    from fsbench.data import DATASETS

    return [{"name": name, "summary": each.summary} for name, each in DATASETS.items()]


def _benchmarks() -> Rows:
    from fsbench.data import benchmarks

    return [
        {"name": name, "summary": each.summary, "protocols": " ".join(each.protocols), "episodes": each.episodes}
        for name, each in benchmarks().items()
    ]


def _pipelines() -> Rows:
    from fsbench.data import PIPELINES

    return [{"name": name, "summary": each.summary} for name, each in PIPELINES.items()]


def episodes(
    dataset: options.Dataset,
    protocol: options.Protocol = "5w5s",
    count: Annotated[int, Option("--episodes", metavar="N", min=1)] = 600,
    seed: options.Seed = 0,
    split: options.Split = "test",
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    drop_small_classes: options.DropSmall = False,
    as_json: options.Json = False,
) -> None:
    """Describe the episodes that a run would use, or with --json list their images."""
    from tabulate import tabulate

    task = fsbench.draw_episodes(
        dataset,
        protocol,
        count,
        seed=seed,
        split=split,
        drop_small_classes=drop_small_classes,
        data_dir=data_dir,
        class_split=class_split,
        image_column=image_column,
        label_column=label_column,
    )
    if as_json:
        print(json.dumps(task.describe()))
        return
    drawn, pool = task.episodes, task.data.pool
    print(
        f"{len(drawn)} {task.protocol} episodes of {task.data.name}: {len(pool.classes)} classes, {len(pool):,} images"
    )
    print(f"Episode hash: {task.hash}\n")
    sizes = {
        "ways": [each.ways for each in drawn],
        "support images": [len(each.support) for each in drawn],
        "queries": [len(each.query) for each in drawn],
    }
    rows = [(name, min(values), sum(values) / len(values), max(values)) for name, values in sizes.items()]
    print(tabulate(rows, headers=["", "least", "mean", "most"], floatfmt=".1f"))
