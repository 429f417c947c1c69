"""Checkpoint folders: `config.json` and `model.safetensors`, with earlier stages in `stages/NAME/`."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import torch
from pydantic import JsonValue, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn
from torch.nn import functional as F

from fsbench import hub
from fsbench.backbones.backbone import Backbone
from fsbench.errors import FsbenchError, problems, unknown
from fsbench.mappings import under
from fsbench.results.record import Record, Training
from fsbench.storage import atomic, write_text

CONFIG, WEIGHTS, STAGES = "config.json", "model.safetensors", "stages"
State = dict[str, Tensor]


class CheckpointConfig(Record):
    format: Literal[1] = 1
    architecture: str
    options: dict[str, JsonValue] = {}
    pipeline: str
    image_size: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    resampling: Literal["timm", "dino"] = "timm"
    """How a ViT's position embedding is brought to another image size."""
    pretraining: str
    stages: list[str] = []
    """The training stages that these weights went through."""
    training: Training | None = None
    recipe: dict[str, JsonValue] = {}
    training_classes: list[str] = []

    def seen(self, classes: Iterable[str]) -> list[str]:
        """Those of `classes` on which the weights were trained."""
        return sorted(set(self.training_classes).intersection(classes))


@dataclass(frozen=True)
class Checkpoint:
    config: CheckpointConfig
    backbone: State
    parts: State
    """A method's learned weights outside the backbone."""
    source: str
    revision: str | None = None


def save_checkpoint(folder: Path, config: CheckpointConfig, backbone: State, parts: State) -> None:
    """The config is written last, so a folder that has one is whole."""
    tensors = {f"backbone.{name}": each for name, each in backbone.items()}
    tensors |= {f"parts.{name}": each for name, each in parts.items()}
    with atomic(folder / WEIGHTS) as file:
        file.write_bytes(save({name: each.detach().cpu().contiguous().clone() for name, each in tensors.items()}))
    write_text(folder / CONFIG, config.model_dump_json(indent=1) + "\n")


def read_checkpoint(address: str, stage: str | None = None) -> Checkpoint:
    """`address` is a folder or `hf://OWNER/REPO[@REV][/PATH]`."""
    inside = f"{STAGES}/{stage}/" if stage else ""
    revision = None
    if address.startswith(hub.SCHEME):
        remote = hub.HubPath.parse(address)
        inside = f"{remote.path}/{inside}".lstrip("/")
        config_file, revision = hub.download(replace(remote, path=inside + CONFIG))
        weights_file, _ = hub.download(hub.HubPath(remote.repo, revision, inside + WEIGHTS))
        source = str(replace(remote, revision=None))
    else:
        folder = Path(address).expanduser()
        config_file, weights_file, source = folder / inside / CONFIG, folder / inside / WEIGHTS, folder.resolve().name
        if stage and folder.is_dir() and not config_file.is_file():
            raise unknown("stage", stage, (file.parent.name for file in folder.glob(f"{STAGES}/*/{CONFIG}")))
        if not config_file.is_file():
            raise FsbenchError(
                f"{address} is not a checkpoint: there is no {CONFIG} in it. "
                "Make one with `fsbench train` (rerun it if it was cut short) or `fsbench import`."
            )
    try:
        config = CheckpointConfig.model_validate(json.loads(config_file.read_bytes()))
        tensors = load_file(weights_file)
    except ValidationError as error:
        raise FsbenchError(f"{address} is not an fsbench checkpoint ({CONFIG}: {problems(error)}).") from error
    except (ValueError, SafetensorError, FileNotFoundError) as error:
        raise FsbenchError(f"Checkpoint {address} is damaged ({error}). Copy or download it again.") from error
    return Checkpoint(config, under("backbone.", tensors), under("parts.", tensors), source, revision)


def state_hash(*states: Mapping[str, Tensor]) -> str:
    content = hashlib.sha256()
    for state in states:
        for name, tensor in sorted(state.items()):
            content.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
            content.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return content.hexdigest()[:32]


def learned_parts(model: nn.Module) -> State:
    """The weights of a method's model that lie outside its backbone."""
    inside = tuple(name and f"{name}." for name, module in model.named_modules() if isinstance(module, Backbone))
    return {name: each for name, each in model.state_dict().items() if not name.startswith(inside)}


def load_parts(model: nn.Module, parts: State) -> None:
    """Fill all of the model's learned parts. Parts that only another method needs are ignored."""
    wanted = learned_parts(model)
    _require_match(wanted, {name: each for name, each in parts.items() if name in wanted}, "this method")
    model.load_state_dict({name: parts[name] for name in wanted}, strict=False)


def load_net(net: nn.Module, checkpoint: Checkpoint) -> None:
    """Load strictly, resampling a ViT's position embedding if the image size differs."""
    state, wanted = dict(checkpoint.backbone), net.state_dict()
    stored, needed = state.get("pos_embed"), wanted.get("pos_embed")
    if stored is not None and needed is not None and stored.ndim == 3 and stored.shape[1] != needed.shape[1]:
        extra = 0 if getattr(net, "no_embed_class", False) else getattr(net, "num_prefix_tokens", 0)
        old, new = (math.isqrt(each.shape[1] - extra) for each in (stored, needed))
        if old**2 + extra == stored.shape[1] and checkpoint.config.resampling == "timm":
            state["pos_embed"] = resample_abs_pos_embed(stored, [new, new], num_prefix_tokens=extra)
        elif old**2 + extra == stored.shape[1]:
            grid = stored[:, extra:].mT.unflatten(2, (old, old)).float()
            grid = F.interpolate(grid, scale_factor=(new + 0.1) / old, mode="bicubic")
            state["pos_embed"] = torch.cat([stored[:, :extra], grid.flatten(2).mT], 1)
    _require_match(wanted, state, checkpoint.config.architecture)
    net.load_state_dict(state)


def _require_match(wanted: State, given: State, what: str) -> None:
    faults = {
        "missing": sorted(wanted.keys() - given.keys()),
        "unexpected": sorted(given.keys() - wanted.keys()),
        "of another shape": [name for name in wanted if name in given and wanted[name].shape != given[name].shape],
    }
    found = [f"{len(names)} {fault} (such as {names[0]})" for fault, names in faults.items() if names]
    if found:
        raise FsbenchError(
            f"The checkpoint's weights do not fit {what}: {', '.join(found)}. "
            "Check the backbone, the image size and the method that it was trained for."
        )
