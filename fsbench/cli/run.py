"""`fsbench run`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import fsbench
from fsbench.cli import options
from fsbench.progress import is_first_worker, note
from fsbench.text import shell_command

if TYPE_CHECKING:
    from fsbench.results import Result


def run(
    method: Annotated[list[str], Option(metavar="NAME", help="A method's name, or the path of its .py file. Repeats.")],
    backbone: options.Backbone = None,
    checkpoint: options.Checkpoint = None,
    stage: options.Stage = None,
    benchmark: Annotated[str | None, Option(metavar="NAME", help="[default: quick, if there is no --dataset]")] = None,
    dataset: options.Datasets = None,
    split: options.Split = "test",
    protocol: options.Protocols = None,
    episodes: Annotated[int | None, Option(metavar="N", min=1, help="[default: the benchmark's, or 600]")] = None,
    seed: Annotated[int | None, Option(metavar="S", min=0, help="Seed of the episodes.  [default: 0]")] = None,
    method_seed: Annotated[int, Option(metavar="S", help="Seed of the method. The episodes stay the same.")] = 0,
    image_size: options.ImageSize = None,
    pipeline: options.Pipeline = None,
    assignments: options.Set = None,
    settings: options.Settings = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    drop_small_classes: options.DropSmall = False,
    allow_seen_classes: Annotated[
        bool, Option("--allow-seen-classes", help="Evaluate on classes that the checkpoint was trained on.")
    ] = False,
    out: Annotated[Path, Option(metavar="DIR", help="Where results go.")] = Path("results"),
    force: Annotated[bool, Option("--force", help="Compute a stored result again.")] = False,
    download_only: Annotated[
        bool, Option("--download-only", help="Fetch and check weights and data, then stop.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Evaluate methods on shared episodes. Rerun the same command to resume."""
    results = fsbench.run(
        method,
        backbone,
        checkpoint=checkpoint,
        stage=stage,
        benchmark=benchmark,
        dataset=dataset,
        split=split,
        protocol=protocol,
        episodes=episodes,
        seed=seed,
        method_seed=method_seed,
        image_size=image_size,
        pipeline=pipeline,
        settings=options.parse_assignments(assignments),
        settings_file=settings,
        device=device,
        precision=precision,
        data_dir=data_dir,
        class_split=class_split,
        image_column=image_column,
        label_column=label_column,
        drop_small_classes=drop_small_classes,
        allow_seen_classes=allow_seen_classes,
        out=out,
        force=force,
        download_only=download_only,
    )
    if not is_first_worker():
        return
    print(json.dumps([each.model_dump(mode="json") for each in results]) if as_json else summary(results), end="")
    if download_only:
        note("The weights and the data are ready.")
    else:
        print(flush=True)
        note(f"Results are in {out}.")
    if not dataset and benchmark in (None, "quick") and results:
        model = {"backbone": backbone, "checkpoint": checkpoint, "stage": stage, "settings": settings}
        given = [*(("method", each) for each in method), *model.items(), *(("set", each) for each in assignments or ())]
        command = shell_command("run", [*given, ("benchmark", "cifar-fs")])
        note(f"This is only a first look. For a real benchmark: {command}")


def summary(results: Sequence["Result"]) -> str:
    from tabulate import tabulate

    from fsbench.reports.rows import Score, columns_for

    rows = [
        {
            "method": result.label,
            "backbone": result.backbone,
            "data set": column.title(protocol=False),
            "protocol": result.protocol,
            "episodes": result.episodes,
            "accuracy ± 95% CI": Score(result.accuracy, result.ci95).cell().text,
            "time": f"{result.seconds:.1f} s",
        }
        for result, column in zip(results, columns_for(results), strict=True)
    ]
    return tabulate(rows, headers="keys", disable_numparse=True)
