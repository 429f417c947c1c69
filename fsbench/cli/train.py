"""`fsbench train` and `fsbench push`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fsbench
from fsbench.cli import options
from fsbench.progress import is_first_worker, note
from fsbench.text import shell_command


def train(
    method: options.Method,
    dataset: options.Dataset,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder, which becomes the checkpoint.")],
    backbone: options.Backbone = None,
    protocol: Annotated[str, Option(metavar="P", help="The episodes that episodic stages train for.")] = "5w5s",
    preset: Annotated[str, Option(metavar="NAME", help="paper (as published) or small (minutes on a CPU).")] = "paper",
    init: Annotated[
        str | None, Option(metavar="CHECKPOINT", help="Start from a checkpoint, `random` or `pretrained` weights.")
    ] = None,
    stage: Annotated[str | None, Option(metavar="NAME", help="Stop after this stage of the recipe.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="STAGE.KEY=VALUE", help="Also all.KEY, backbone.KEY or the method's KEY. Repeats."),
    ] = None,
    seed: Annotated[int, Option(metavar="S", min=0, help="Seed of the weights, batches and augmentation.")] = 0,
    max_steps: Annotated[int | None, Option(metavar="N", min=1, help="Fit each stage into this many steps.")] = None,
    image_size: options.ImageSize = None,
    pipeline: options.Pipeline = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    loaders: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Loading processes, on Linux.  [default: a GPU's spare cores]"),
    ] = None,
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
) -> None:
    """Train a method on a data set's base classes. Rerun the same command to resume."""
    settings = options.parse_assignments(assignments)
    fsbench.train(
        method,
        backbone,
        dataset=dataset,
        out=out,
        protocol=protocol,
        preset=preset,
        init=init,
        stage=stage,
        settings=settings,
        seed=seed,
        max_steps=max_steps,
        image_size=image_size,
        pipeline=pipeline,
        device=device,
        precision=precision,
        loaders=loaders,
        data_dir=data_dir,
        class_split=class_split,
        image_column=image_column,
        label_column=label_column,
    )
    if not is_first_worker():
        return
    given = {"method": method, "checkpoint": out, "dataset": dataset, "protocol": protocol, "data-dir": data_dir}
    given |= {"class-split": class_split, "image-column": image_column, "label-column": label_column}
    own = [("set", f"{key}={value}") for key, value in settings.items() if "." not in key]
    command = shell_command("run", [*given.items(), *own])
    note(f"The checkpoint is in {out}." + ("" if stage else f" Evaluate it with\n  {command}"))


def push(
    checkpoint: Annotated[Path, Argument(help="A checkpoint folder.")],
    repo: Annotated[str, Argument(metavar="OWNER/REPO", help="A model repository on the Hugging Face Hub.")],
    public: Annotated[bool, Option("--public", help="Make a new repository public, not private.")] = False,
) -> None:
    """Upload a checkpoint, and print the address that --checkpoint takes."""
    print(fsbench.push(checkpoint, repo, public=public))
