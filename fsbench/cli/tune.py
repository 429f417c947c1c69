"""`fsbench tune`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

import fsbench
from fsbench.cli import options
from fsbench.progress import is_first_worker, note


def tune(
    method: options.Method,
    grid: Annotated[list[str], Option(metavar="KEY=V1,V2", help="A setting's values to try. Repeats.")],
    backbone: options.Backbone = None,
    checkpoint: options.Checkpoint = None,
    stage: options.Stage = None,
    dataset: options.Datasets = None,
    borrow: Annotated[
        list[str] | None,
        Option(metavar="DATASET=OTHER", help="Tune for DATASET on OTHER's validation classes. Repeats."),
    ] = None,
    per_dataset: Annotated[bool, Option("--per-dataset", help="Pick a winner for each data set.")] = False,
    protocol: options.Protocols = None,
    episodes: Annotated[int, Option(metavar="N", min=1, help="Episodes a trial.")] = 100,
    seed: options.Seed = 0,
    image_size: options.ImageSize = None,
    pipeline: options.Pipeline = None,
    assignments: options.Set = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    drop_small_classes: options.DropSmall = False,
    out: Annotated[Path, Option(metavar="DIR", help="Where the trials and the settings file go.")] = Path("tuning"),
    as_json: options.Json = False,
) -> None:
    """Search a grid of settings on validation classes, and write the winners as a --settings file."""
    from tabulate import tabulate

    values: dict[str, list[str]] = {}
    for each in grid:
        ((key, text),) = options.parse_assignments([each]).items()
        values.setdefault(key, []).extend(filter(None, map(str.strip, text.split(","))))
    tuning = fsbench.tune(
        method,
        backbone,
        grid=values,
        dataset=dataset,
        borrow=options.parse_assignments(borrow),
        per_dataset=per_dataset,
        episodes=episodes,
        settings=options.parse_assignments(assignments),
        out=out,
        checkpoint=checkpoint,
        stage=stage,
        protocol=protocol,
        seed=seed,
        image_size=image_size,
        pipeline=pipeline,
        device=device,
        precision=precision,
        data_dir=data_dir,
        class_split=class_split,
        image_column=image_column,
        label_column=label_column,
        drop_small_classes=drop_small_classes,
    )
    if not is_first_worker():
        return
    if as_json:
        trials = [{"settings": trial.settings, "accuracies": trial.accuracies} for trial in tuning.trials]
        print(json.dumps({"trials": trials, "file": str(tuning.file)}))
    else:
        rows = [
            trial.settings
            | {name: "diverged" if mean is None else f"{mean:.2f}" for name, mean in trial.accuracies.items()}
            | {"": "best" if trial is tuning.best else ""}
            for trial in tuning.trials
        ]
        print(tabulate(rows, headers="keys", disable_numparse=True), flush=True)
    note(f"Use the winners with: --settings {tuning.file}")
