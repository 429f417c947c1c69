"""t-SNE of one episode's images (van der Maaten and Hinton, JMLR 2008)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE
from torch import Tensor

from fsbench.backbones import Runtime, Weights, frozen_copy, load_backbone
from fsbench.data import ImageSet, load_dataset
from fsbench.episodes import Episode, Sampler, parse_protocol
from fsbench.errors import FsbenchError
from fsbench.evaluation import Evaluator, build_model
from fsbench.evaluation.entries import plan_entries, require_known_datasets
from fsbench.method import Method, MethodLike, method_label
from fsbench.reports.plots.figure import add_legend, check_out, finish, literal, panels, style


def plot_tsne(
    dataset: Any,
    out: str | Path | None = None,
    *,
    method: MethodLike | None = None,
    backbone: str | None = None,
    checkpoints: Sequence[str | Path] = (),
    stage: str | None = None,
    split: str = "test",
    protocol: str = "5w5s",
    seed: int = 0,
    episode: int = 0,
    image_size: int | None = None,
    pipeline: str | None = None,
    settings: Mapping[str, Any] | None = None,
    settings_file: str | Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    data_dir: Path | None = None,
) -> Figure:
    """The same images under each checkpoint's backbone and, with a `method`, after its adaptation to them too."""
    check_out(out)
    runtime = Runtime.choose(device, precision)
    data = load_dataset(dataset, split, data_dir=data_dir)
    drawn = Sampler(data.pool, parse_protocol(protocol), seed).episode(episode)
    if (settings or settings_file) and not method:
        raise FsbenchError("--set and --settings change a method's settings. Give --method too.")
    entries, options = plan_entries([method], settings, settings_file) if method else ([], {})
    require_known_datasets(entries, {data.name})

    embeddings = []
    chosen: Sequence[str | Path | None] = checkpoints or (None,)
    for checkpoint in chosen:
        weights = load_backbone(
            backbone, checkpoint, stage=stage, image_size=image_size, pipeline=pipeline, options=options
        )
        name = weights.info.source if checkpoint else weights.config.architecture
        with torch.no_grad():
            pixels = np.stack([*map(weights.pipeline.pixels, data.images(drawn.rows))])
            images = weights.pipeline.normalise(torch.from_numpy(pixels).to(runtime.device))
            embeddings.append((name, frozen_copy(weights.backbone, runtime)(images)))
        for entry in entries:
            label, features = _adapted(entry.method_for(data.name), weights, runtime, data, drawn)
            embeddings.append((f"{name}, after {label}", features))

    figure, axes = panels(len(embeddings), across=2 if method else 3, size=(4, 4))
    for panel, (title, features) in zip(axes, embeddings, strict=True):
        _scatter(panel, features, drawn)
        panel.set(title=literal(title), xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="0.8")
    names = [data.pool.classes[each] for each in drawn.classes]
    handles = {name: Line2D([], [], linestyle="", **style(label)) for label, name in enumerate(names)}
    add_legend(figure, handles | {"(support)": Line2D([], [], linestyle="", marker="o", color="w", mec="k", ms=8)})
    return finish(figure, out)


def _adapted(
    method: Method, weights: Weights, runtime: Runtime, data: ImageSet, episode: Episode
) -> tuple[str, Tensor]:
    evaluator = Evaluator(method, build_model(method, weights, runtime), weights.pipeline, runtime)
    embed = getattr(evaluator.classifier(data, episode), "embed", None)
    if embed is None:
        raise FsbenchError(
            f"{evaluator.name}'s classifier has no `embed`, so it has no adapted features to plot. "
            "Omit --method to see the backbone's."
        )
    with torch.no_grad():
        return method_label(method, weights.config.stages), embed(evaluator.inputs(data, episode.rows))


def _scatter(panel: Axes, features: Tensor, episode: Episode) -> None:
    vectors = features.flatten(1).float().cpu().numpy()
    places = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), metric="cosine", random_state=0).fit_transform(vectors)
    support, query = np.split(places, [len(episode.support)])
    for label in range(episode.ways):
        x, y = query[episode.query_labels == label].T
        panel.scatter(x, y, s=20, alpha=0.75, linewidths=0, **style(label))
        x, y = support[episode.support_labels == label].T
        panel.scatter(x, y, s=60, edgecolors="k", zorder=3, **style(label))
