"""From a name, a checkpoint or the user's own module to a backbone, its pipeline and its provenance."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError
from timm.layers import to_2tuple
from torch import nn

from fsbench import hub
from fsbench.backbones.architecture import Architecture
from fsbench.backbones.backbone import Backbone
from fsbench.backbones.catalog import DEFAULT_BACKBONE, find_architecture, untrained_config
from fsbench.backbones.checkpoint import (
    CONFIG,
    CheckpointConfig,
    State,
    load_net,
    read_checkpoint,
    save_checkpoint,
    state_hash,
)
from fsbench.backbones.foreign import SUFFIXES, read_foreign
from fsbench.backbones.runtime import seeded
from fsbench.backbones.views import view
from fsbench.backbones.vit import ViT
from fsbench.data import IMAGENET_MEAN, IMAGENET_STD, Pipeline, get_pipeline
from fsbench.errors import FsbenchError, problems, unknown
from fsbench.progress import note
from fsbench.results import WeightsInfo
from fsbench.results.record import MODULE, RANDOM


@dataclass(frozen=True)
class Weights:
    """A loaded backbone. `config` describes it as loaded, at the size and with the pipeline in use."""

    backbone: Backbone
    config: CheckpointConfig
    parts: State
    info: WeightsInfo

    @property
    def pipeline(self) -> Pipeline:
        return get_pipeline(self.config.pipeline, self.config.image_size, self.config.mean, self.config.std)

    @property
    def has_key(self) -> bool:
        """Whether the config and the weights' hash decide all that it computes. A bare module's code is unknown."""
        return self.info.source != MODULE


def load_backbone(
    backbone: str | nn.Module | None = None,
    checkpoint: str | Path | None = None,
    *,
    stage: str | None = None,
    image_size: int | None = None,
    pipeline: str | None = None,
    options: Mapping[str, Any] | None = None,
    pretrained: bool = True,
    seed: int = 0,
) -> Weights:
    """Load a backbone strictly. `pretrained=False`, or the checkpoint `random`, gives seeded random weights.

    `options` are `pool` and those of the architecture's `build`.
    """
    if stage and not checkpoint:
        raise FsbenchError("--stage picks a stage of a checkpoint. Give --checkpoint too.")
    if isinstance(backbone, nn.Module):
        if checkpoint:
            raise FsbenchError("Give a module or a checkpoint, not both.")
        return _from_module(backbone, image_size, pipeline, dict(options or {}))

    stored, address = None, str(checkpoint or "")
    if address.endswith(SUFFIXES):
        stored = read_foreign(address, backbone or DEFAULT_BACKBONE, stage)
    elif address not in ("", RANDOM):
        stored = read_checkpoint(address, stage)
        if backbone not in (None, stored.config.architecture):
            raise FsbenchError(
                f"The checkpoint holds a {stored.config.architecture}, not a {backbone}. Omit --backbone."
            )
    name = stored.config.architecture if stored else backbone or DEFAULT_BACKBONE
    architecture = find_architecture(name)
    config = stored.config if stored else untrained_config(name)
    config = _override(config, image_size, pipeline, options or {})

    file, source, revision = None, RANDOM, None
    if stored:
        source, revision = stored.source, stored.revision
    elif pretrained and not address:
        if architecture.weights is None:
            raise FsbenchError(
                f"{name} has no published weights. Train some with `fsbench train --backbone {name}` and pass "
                "--checkpoint DIR, or pass --checkpoint random for the untrained network."
            )
        file, revision = hub.download(architecture.weights)
        source = hub.SCHEME + architecture.weights.repo
        config = config.model_copy(update={"pretraining": architecture.pretraining})
    net, config = _build(architecture, config, file, seed)
    if stored:
        load_net(net, stored)
    return _finish(net, config, stored.parts if stored else {}, source, revision)


def import_checkpoint(
    file: str | Path,
    backbone: str,
    out: str | Path,
    *,
    entry: str | None = None,
    pretraining: str = "unknown",
    pipeline: str | None = None,
    image_size: int | None = None,
    mean: tuple[float, float, float] | None = None,
    std: tuple[float, float, float] | None = None,
) -> CheckpointConfig:
    """Turn someone else's `.pth` file into a checkpoint folder. Every weight of the backbone must be there."""
    out = Path(out).expanduser()
    if (out / CONFIG).exists():
        raise FsbenchError(f"{out} already holds a checkpoint. Choose another --out.")
    stored = read_foreign(str(file), backbone, entry)
    declared = {"pretraining": pretraining, "mean": mean or stored.config.mean, "std": std or stored.config.std}
    config = _override(stored.config, image_size, pipeline, {}).model_copy(update=declared)
    net, config = _build(find_architecture(backbone), config, None)
    load_net(net, replace(stored, config=config))
    save_checkpoint(out, config, stored.backbone, stored.parts)
    return config


def _override(
    config: CheckpointConfig, image_size: int | None, pipeline: str | None, options: Mapping[str, Any]
) -> CheckpointConfig:
    if options.get("pool", "default") not in ("default", "mean"):
        raise unknown("backbone.pool", str(options["pool"]), ["default", "mean"])
    size, name = image_size or config.image_size, pipeline or config.pipeline
    get_pipeline(name, size)  # fails on an unknown name, before any download
    return config.model_copy(update={"image_size": size, "pipeline": name, "options": {**config.options, **options}})


def _build(
    architecture: Architecture, config: CheckpointConfig, file: Path | None, seed: int = 0
) -> tuple[nn.Module, CheckpointConfig]:
    """The network, at the nearest image size that its patches divide."""
    options = _typed_options(architecture, config)
    config = config.model_copy(update={"options": {**config.options, **options}})
    try:
        with seeded(seed):
            net = architecture.build(config.image_size, **options, **({"file": file} if file else {}))
    except SafetensorError as error:
        raise FsbenchError(f"The cached weights {file} are damaged. Delete that file to download it again.") from error
    except RuntimeError as error:
        if config.image_size == architecture.image_size:
            raise
        raise FsbenchError(
            f"{config.architecture} does not work at {config.image_size} pixels. "
            f"Use --image-size {architecture.image_size}."
        ) from error
    patch = getattr(getattr(net, "patch_embed", None), "patch_size", None)
    step = getattr(net, "size_step", patch[0] if isinstance(patch, tuple) else 1)
    size = max(step, (config.image_size + step // 2) // step * step)
    if config.image_size in (size, architecture.image_size):  # vit_tiny_84's own size leaves 4 pixels over
        return net, config
    note(f"Using {size} pixels: {config.image_size} is not a multiple of the patch size, {step}.")
    return _build(architecture, config.model_copy(update={"image_size": size}), file, seed)


def _typed_options(architecture: Architecture, config: CheckpointConfig) -> dict[str, Any]:
    """The options of the architecture's `build`, each checked against its type and converted from text."""
    parameters = inspect.signature(architecture.build).parameters
    known = parameters.keys() - {"image_size", "file"}
    options = {}
    for name, value in config.options.items():
        if name in known:
            adapter = TypeAdapter(parameters[name].annotation, config=ConfigDict(allow_inf_nan=False))
            try:
                options[name] = adapter.validate_python(value)
            except ValidationError as error:
                raise FsbenchError(f"backbone.{name} cannot be {value!r}: {problems(error)}.") from error
        elif name != "pool":
            raise unknown(f"option of {config.architecture}", name, [*known, "pool"])
    return options


def _from_module(module: nn.Module, image_size: int | None, pipeline: str | None, options: dict[str, Any]) -> Weights:
    """A timm model knows its size and statistics, and loses its classifier. Others get ImageNet's, at 224 pixels."""
    net: Any = view(module)
    if hasattr(net, "reset_classifier"):
        net.reset_classifier(0)
    declared = getattr(net, "pretrained_cfg", {})
    own_size = getattr(getattr(net, "patch_embed", None), "img_size", None) or declared.get("input_size", [224])
    config = CheckpointConfig(
        architecture=type(net).__name__,
        pipeline="standard",
        image_size=to_2tuple(own_size)[-1],
        mean=declared.get("mean", IMAGENET_MEAN),
        std=declared.get("std", IMAGENET_STD),
        pretraining="unknown",
    )
    for name in options.keys() - {"pool"}:
        raise unknown("option of a module", name, ["pool"])
    return _finish(net, _override(config, image_size, pipeline, options), {}, MODULE, None)


def _finish(net: nn.Module, config: CheckpointConfig, parts: State, source: str, revision: str | None) -> Weights:
    backbone = (ViT if ViT.fits(net) else Backbone)(net, config.image_size, str(config.options.get("pool", "default")))
    info = WeightsInfo(
        source=source,
        revision=revision,
        hash=state_hash(net.state_dict(), parts),
        pretraining=config.pretraining,
        training=config.training,
    )
    return Weights(backbone, config, parts, info)
