"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from fsbench.errors import FsbenchError

Method = Annotated[str, Option("--method", metavar="NAME", help="A method's name, or the path of its .py file.")]
Backbone = Annotated[
    str | None, Option(metavar="NAME", help="A named backbone or any timm model.  [default: vit_small]")
]
Checkpoint = Annotated[str | None, Option(metavar="DIR", help="A checkpoint folder, or hf://OWNER/REPO[@REV][/PATH].")]
Stage = Annotated[str | None, Option(metavar="NAME", help="The checkpoint's stage to use, if not the last.")]
ImageSize = Annotated[int | None, Option(metavar="PX", min=1, help="Image side.  [default: the backbone's own]")]
Pipeline = Annotated[str | None, Option(metavar="NAME", help="Resizing and normalisation: fsbench list pipelines.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeats.")]
Settings = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Device = Annotated[str, Option(metavar="D", help="auto (CUDA when present), cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(metavar="P", help="auto (bf16 where the hardware has it), fp32 or bf16.")]

Dataset = Annotated[str, Option("--dataset", metavar="NAME|PATH", help="A data set's name, a path or hf://OWNER/REPO.")]
Datasets = Annotated[
    list[str] | None, Option("--dataset", metavar="NAME|PATH", help="A name, a path or hf://OWNER/REPO. Repeats.")
]
Protocols = Annotated[
    list[str] | None, Option("--protocol", metavar="P", help="NwKs[Qq] or meta-dataset. Repeats.  [default: 5w5s]")
]
Split = Annotated[str, Option(metavar="NAME", help="The classes to use: train, val or test.")]
Protocol = Annotated[str, Option("--protocol", metavar="P", help="NwKs[Qq], such as 5w1s, or meta-dataset.")]
Seed = Annotated[int, Option(metavar="S", min=0, help="Seed of the episodes.")]
DataDir = Annotated[Path | None, Option(metavar="DIR", help="Local copies of data sets.  [default: $FSBENCH_DATA]")]
ClassSplit = Annotated[Path | None, Option(metavar="FILE", help="JSON with train, val and test class lists.")]
ImageColumn = Annotated[str | None, Option(metavar="NAME", help="A table's image column, if it is ambiguous.")]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="A table's label column, if it is ambiguous.")]
DropSmall = Annotated[
    bool, Option("--drop-small-classes", help="Leave out classes too small for the protocol, and record which.")
]

Json = Annotated[bool, Option("--json", help="Print JSON.")]


def parse_assignments(texts: Iterable[str] | None) -> dict[str, str]:
    """`KEY=VALUE` texts as a mapping."""
    assignments = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise FsbenchError(f"{text!r} is not of the form KEY=VALUE.")
        assignments[key] = value
    return assignments
