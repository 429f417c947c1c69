"""`fsbench plot`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import fsbench
from fsbench.cli import options
from fsbench.cli.reports import Results

app = Typer(help="Draw results, embeddings, attention or training curves.", no_args_is_help=True)
Out = Annotated[Path, Option(metavar="FILE", help="A .png, .pdf or .svg file.")]


@app.command()
def cost(
    results: Results,
    cost: Annotated[str, Option(metavar="KIND", help="macs, params or seconds.")] = "macs",
    out: Out = Path("cost.png"),
) -> None:
    """Accuracy against cost, with the Pareto front."""
    fsbench.plot_cost(results, out, cost=cost)
    print(out)


@app.command()
def shots(results: Results, out: Out = Path("shots.png")) -> None:
    """Accuracy against the number of shots."""
    fsbench.plot_shots(results, out)
    print(out)


@app.command()
def ways(results: Results, out: Out = Path("ways.png")) -> None:
    """Accuracy against the number of ways."""
    fsbench.plot_ways(results, out)
    print(out)


@app.command()
def tsne(
    dataset: options.Dataset,
    method: Annotated[str | None, Option(metavar="NAME", help="Also show the features after its adaptation.")] = None,
    backbone: options.Backbone = None,
    checkpoint: Annotated[list[str] | None, Option(metavar="DIR", help="A checkpoint to show. Repeats.")] = None,
    stage: options.Stage = None,
    split: options.Split = "test",
    protocol: options.Protocol = "5w5s",
    seed: options.Seed = 0,
    episode: Annotated[int, Option(metavar="I", min=0, help="The episode's number.")] = 0,
    image_size: options.ImageSize = None,
    pipeline: options.Pipeline = None,
    assignments: options.Set = None,
    settings: options.Settings = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    data_dir: options.DataDir = None,
    out: Out = Path("tsne.png"),
) -> None:
    """One episode's images before and after adaptation, or under several checkpoints."""
    fsbench.plot_tsne(
        dataset,
        out,
        method=method,
        backbone=backbone,
        checkpoints=checkpoint or [],
        stage=stage,
        split=split,
        protocol=protocol,
        seed=seed,
        episode=episode,
        image_size=image_size,
        pipeline=pipeline,
        settings=options.parse_assignments(assignments),
        settings_file=settings,
        device=device,
        precision=precision,
        data_dir=data_dir,
    )
    print(out)


@app.command()
def attention(
    images: Annotated[list[Path] | None, Argument(metavar="IMAGE...", help="Image files.")] = None,
    dataset: Annotated[str | None, Option(metavar="NAME|PATH", help="Show a data set's images instead.")] = None,
    split: options.Split = "test",
    backbone: options.Backbone = None,
    checkpoint: options.Checkpoint = None,
    stage: options.Stage = None,
    image_size: options.ImageSize = None,
    pipeline: options.Pipeline = None,
    heads: Annotated[bool, Option("--heads", help="Show each head as well as their mean.")] = False,
    device: options.Device = "auto",
    data_dir: options.DataDir = None,
    out: Out = Path("attention.png"),
) -> None:
    """A ViT's attention over images."""
    fsbench.plot_attention(
        images or [],
        out,
        dataset=dataset,
        split=split,
        backbone=backbone,
        checkpoint=checkpoint,
        stage=stage,
        image_size=image_size,
        pipeline=pipeline,
        heads=heads,
        device=device,
        data_dir=data_dir,
    )
    print(out)


@app.command()
def training(
    checkpoints: Annotated[list[Path], Argument(metavar="CHECKPOINT...", help="Folders written by fsbench train.")],
    out: Out = Path("training.png"),
) -> None:
    """Loss and validation accuracy for each stage of training."""
    fsbench.plot_training(checkpoints, out)
    print(out)
