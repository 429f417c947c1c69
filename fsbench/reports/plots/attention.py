"""Where a ViT's class token looks, as Caron et al. show it for DINO (ICCV 2021)."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL.Image import Image

from fsbench.backbones import Runtime, ViT, frozen_copy, load_backbone
from fsbench.data import load_dataset
from fsbench.data.decode import decode
from fsbench.errors import FsbenchError
from fsbench.reports.plots.figure import check_out, finish, literal, panels

CLASSES = 6
"""How many of a data set's classes are shown."""


def plot_attention(
    images: Sequence[str | Path] = (),
    out: str | Path | None = None,
    *,
    dataset: Any = None,
    split: str = "test",
    backbone: str | None = None,
    checkpoint: str | Path | None = None,
    stage: str | None = None,
    image_size: int | None = None,
    pipeline: str | None = None,
    heads: bool = False,
    device: str = "auto",
    data_dir: Path | None = None,
) -> Figure:
    """The last block's attention from the class token, over image files or over one image a class of a data set.

    It is the mean of the heads; `heads` adds each one. Every map has its own colour scale, from zero.
    """
    check_out(out)
    if bool(images) == (dataset is not None):
        raise FsbenchError("Give either image files or a --dataset.")
    named = [(Path(file).name, _read(Path(file))) for file in images]
    if dataset is not None:
        data = load_dataset(dataset, split, data_dir=data_dir)
        named = [*zip(data.pool.classes, data.images(data.pool.starts[:CLASSES]), strict=False)]

    runtime = Runtime.choose(device, "fp32")
    weights = load_backbone(backbone, checkpoint, stage=stage, image_size=image_size, pipeline=pipeline)
    vit = frozen_copy(ViT.require(weights.backbone, "The attention plot"), runtime)
    pixels = np.stack([weights.pipeline.pixels(image) for _, image in named])
    with torch.no_grad():
        inputs = weights.pipeline.normalise(torch.from_numpy(pixels).to(runtime.device))
        attention = vit.class_attention(vit.embed(inputs)).cpu()
    grids = attention.unflatten(2, (math.isqrt(attention.shape[2]), -1)).numpy()  # [images, heads, rows, columns]
    maps = {"Image": None, "All heads": grids.mean(1)}
    maps |= {f"Head {head + 1}": grids[:, head] for head in range(grids.shape[1] if heads else 0)}

    figure, axes = panels(len(maps) * len(named), across=len(named), size=(1.8, 1.85))
    whole = (0, 1, 0, 1)
    for place, panel in enumerate(axes):
        row, column = divmod(place, len(named))
        label, grid = [*maps.items()][row]
        panel.imshow(pixels[column], extent=whole)
        if grid is not None:
            panel.imshow(grid[column], cmap="inferno", vmin=0, alpha=0.7, extent=whole, interpolation="bilinear")
        panel.set(xticks=[], yticks=[], ylabel="" if column else label, frame_on=False)
        panel.set_title("" if row else literal(named[column][0]), fontsize=9)
    return finish(figure, out)


def _read(file: Path) -> Image:
    try:
        return decode(file.expanduser().read_bytes())
    except (OSError, ValueError) as error:
        raise FsbenchError(f"{file} cannot be read as an image: {error}.") from error
