"""`fsbench data`: readying, checking and looking at a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fsbench.cli import options
from fsbench.errors import FsbenchError
from fsbench.progress import note
from fsbench.storage import atomic, slug

if TYPE_CHECKING:
    from fsbench.data import ImageSet

app = typer.Typer(help="Prepare, verify or look at a data set.", no_args_is_help=True, rich_markup_mode=None)

Dataset = Annotated[str, Argument(metavar="DATASET", help="A data set's name, a path or hf://OWNER/REPO.")]
Splits = Annotated[
    list[str] | None, Option("--split", metavar="NAME", help="Repeats.  [default: all of a named data set's, or test]")
]


def _summary(data: "ImageSet") -> str:
    pool = data.pool
    return (
        f"{data.name} {data.split}: {data.status}, {len(pool.classes):,} classes, {len(pool):,} distinct images "
        f"({min(pool.sizes):,} to {max(pool.sizes):,} a class), fingerprint {pool.fingerprint}"
    )


@app.command()
def prepare(
    dataset: Dataset,
    split: options.Split = "test",
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
) -> None:
    """Download a data set if need be, and check and index one split's images."""
    from fsbench.data import load_dataset

    data = load_dataset(
        dataset, split, data_dir=data_dir, class_split=class_split, image_column=image_column, label_column=label_column
    )
    print(_summary(data))


@app.command()
def verify(
    dataset: Dataset,
    split: Splits = None,
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
) -> None:
    """Check a copy's classes, counts and images. Fails unless a named data set's copy is faithful."""
    from fsbench.data import DATASETS, load_dataset

    declared = None if class_split else DATASETS.get(dataset)
    faults: dict[str, None] = {}
    for each in split or ([name for name, classes in declared.classes.items() if classes] if declared else ["test"]):
        try:
            data = load_dataset(
                dataset,
                each,
                data_dir=data_dir,
                class_split=class_split,
                image_column=image_column,
                label_column=label_column,
            )
        except FsbenchError as error:
            faults[str(error)] = None
            continue
        print(_summary(data), *data.differences, sep="\n  ")
        if data.differences:
            faults[f"The {data.split} split is {data.status}, so its results cannot enter the leaderboard."] = None
        elif data.status == "custom":
            print("  every image is readable; there is no declaration to compare with")
        elif DATASETS[data.name].fingerprint(data.split, data.status):
            print("  classes, counts and images match the declaration")
        else:
            print("  classes and counts match the declaration; no fingerprint is pinned to compare the images with")
    if faults:
        raise FsbenchError("\n".join(faults))


@app.command()
def show(
    dataset: Dataset,
    split: options.Split = "test",
    protocol: options.Protocol = "5w5s",
    episode: Annotated[int, Option(metavar="I", min=0, help="Which episode, counting from 0.")] = 0,
    seed: options.Seed = 0,
    pipeline: options.Pipeline = "standard",
    image_size: Annotated[int, Option(metavar="PX", min=1, help="Image side.")] = 224,
    out: Annotated[Path | None, Option(metavar="FILE", help="The sheet.  [default: DATASET-episode.png]")] = None,
    drop_small_classes: options.DropSmall = False,
    data_dir: options.DataDir = None,
    class_split: options.ClassSplit = None,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
) -> None:
    """Print the class sizes, and save a contact sheet of one episode as a model sees it."""
    from tabulate import tabulate

    from fsbench.data import DATASETS, contact_sheet, get_pipeline, load_dataset
    from fsbench.episodes import Sampler, parse_protocol

    rules, steps = parse_protocol(protocol), get_pipeline(pipeline or "standard", image_size)
    if out and out.suffix.lower() != ".png":
        raise FsbenchError(f"The contact sheet is a PNG file, so end --out with .png, not {out.name!r}.")
    data = load_dataset(
        dataset, split, data_dir=data_dir, class_split=class_split, image_column=image_column, label_column=label_column
    )
    sizes = list(zip(data.pool.classes, data.pool.sizes, strict=True))
    print(_summary(data), tabulate(sizes, ["class", "images"], disable_numparse=[0]), sep="\n\n")
    if data.status != "custom":
        print(f"\nFrom {DATASETS[data.name].citation}.")
    if drop_small_classes:
        data = data.without_small_classes(rules.min_images)
    sheet = contact_sheet(data, Sampler(data.pool, rules, seed).episode(episode), steps)
    out = out or Path(f"{slug(data.name)}-episode.png")
    with atomic(out.expanduser()) as temporary:
        sheet.save(temporary, "PNG")
    note(f"Saved episode {episode} of {rules.name} to {out}")


@app.command()
def pin(
    name: Annotated[str, Argument(metavar="NAME", help="A named data set.")],
    split: Splits = None,
    data_dir: options.DataDir = None,
) -> None:
    """For maintainers: record a trusted copy's fingerprints, Hub commit and episode hashes in the checkout."""
    from fsbench.data.pin import pin_dataset

    for file in pin_dataset(name, split or (), data_dir):
        print(file)
