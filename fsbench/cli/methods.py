"""A method author's commands: `new`, `check`, `audit` and `import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import fsbench
from fsbench.cli import options
from fsbench.progress import note

Colour = Annotated[
    tuple[float, float, float] | None,
    Option(metavar="R G B", help="Of the weights' normalisation.  [default: the backbone's own]"),
]


def new(name: Annotated[str, Argument(help="The method's name, which is also its file's.")]) -> None:
    """Write NAME.py, a working method to start from."""
    file = fsbench.new_method(name)
    note(f"Wrote {file}. Try it:\n  fsbench check {file}\n  fsbench run --method {file} --method protonet")


def check(
    method: Annotated[str, Argument(help="A method's name, or the path of its .py file.")],
    backbone: Annotated[str | None, Option(metavar="NAME", help="[default: a tiny ViT or ResNet]")] = None,
    assignments: options.Set = None,
) -> None:
    """Test that a method keeps the rules."""
    findings = fsbench.check(method, backbone, options.parse_assignments(assignments))
    for finding in findings:
        print(f"FAIL  {finding.rule}: {finding.fault}" if finding.fault else f"ok    {finding.rule}")
    if any(finding.fault for finding in findings):
        raise Exit(1)


def audit(
    method: options.Method,
    backbone: options.Backbone = None,
    checkpoint: options.Checkpoint = None,
    stage: options.Stage = None,
    image_size: options.ImageSize = None,
    assignments: options.Set = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    as_json: options.Json = False,
) -> None:
    """Count a method's parameters and multiply-adds, and time it, on one 5w5s episode."""
    from tabulate import tabulate

    found = fsbench.audit(
        method,
        backbone,
        checkpoint=checkpoint,
        stage=stage,
        image_size=image_size,
        settings=options.parse_assignments(assignments),
        device=device,
        precision=precision,
    )
    rows = [
        ("Backbone parameters", f"{found.backbone_params:,}"),
        (
            "Trainable parameters",
            f"{found.trainable_params:,} ({found.trainable_params / (found.backbone_params or 1):.1%})",
        ),
        (f"One image, {found.image_size} pixels", f"{found.backbone_macs / 1e9:,.2f} GMACs"),
        ("Adapting to 5w5s", f"{found.adapt_macs / 1e9:,.2f} GMACs"),
        ("One query", f"{found.query_macs / 1e9:,.2f} GMACs"),
        ("Not counted", ", ".join(["element-wise work", *found.uncounted])),
        ("One episode, 75 queries", f"{found.episode_seconds:.2f} s ({found.hardware}, {found.precision})"),
        ("Peak memory", f"{found.peak_memory_mb:,.0f} MB"),
    ]
    print(found.model_dump_json() if as_json else tabulate(rows, tablefmt="plain"))


def import_(
    file: Annotated[str, Argument(help="A .pth file, or hf://OWNER/REPO[@REV]/PATH.")],
    backbone: Annotated[str, Option(metavar="NAME", help="The architecture that the file holds.")],
    out: Annotated[Path, Option(metavar="DIR", help="The checkpoint folder to write.")],
    entry: Annotated[
        str | None, Option(metavar="NAME", help="Which weights, such as DINO's student or teacher.")
    ] = None,
    pretraining: Annotated[
        str, Option(metavar="DATA", help="What it was trained on: base-classes, imagenet-1k or another name.")
    ] = "unknown",
    pipeline: options.Pipeline = None,
    image_size: options.ImageSize = None,
    mean: Colour = None,
    std: Colour = None,
) -> None:
    """Turn someone else's .pth file into a checkpoint folder."""
    config = fsbench.import_checkpoint(
        file,
        backbone,
        out,
        entry=entry,
        pretraining=pretraining,
        pipeline=pipeline,
        image_size=image_size,
        mean=mean,
        std=std,
    )
    note(
        f"Wrote {out}: pipeline {config.pipeline}, {config.image_size} pixels, mean {config.mean}, std {config.std}, "
        f"pre-training {config.pretraining}."
    )
