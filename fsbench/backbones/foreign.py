"""Other people's `.pth` files: DINO's, P>M>F's, SUN's and plain state dicts."""

import argparse
import pickle
import re
from pathlib import Path
from typing import Any

import torch

from fsbench import hub
from fsbench.backbones.catalog import untrained_config
from fsbench.backbones.checkpoint import Checkpoint, CheckpointConfig, State
from fsbench.errors import FsbenchError, unknown
from fsbench.mappings import under

SUFFIXES = (".pth", ".pt")
CLASSIFIER = re.compile(r"(head|fc)\.(weight|bias)")


def read_foreign(address: str, backbone: str, entry: str | None = None) -> Checkpoint:
    """The backbone in a `.pth` file. `entry` picks among its state dicts, such as DINO's `student` and `teacher`."""
    file, source, revision = Path(address).expanduser(), Path(address).name, None
    if address.startswith(hub.SCHEME):
        remote = hub.HubPath.parse(address)
        file, revision = hub.download(remote)
        source = str(hub.HubPath(remote.repo, None, remote.path))
    content = _unpickle(file, address)
    state = _state_dict(content, entry, address)
    state = {name.removeprefix("module."): each for name, each in state.items()}

    config = untrained_config(backbone)
    facts: dict[str, Any] = {"pretraining": "unknown"}
    if encoder := under("encoder.", state):  # SUN
        facts["stages"] = _sun_stages(state, content) if config.pipeline == "sun" else []
        parts = {"scale": state["temp"]} if "temp" in state else {}
        state = {name.replace(".bn.", "."): each for name, each in encoder.items()}
    else:
        parts = {}
        if "scale_cls" in state:  # P>M>F
            parts = {"scale": state["scale_cls"].reshape(())}
            size = getattr(content.get("args"), "image_size", None)
            facts |= {"stages": ["meta_train"], "resampling": "dino", "image_size": size or config.image_size}
        state = under("backbone.", state) or state
    state = {name: each for name, each in state.items() if not CLASSIFIER.fullmatch(name)}
    return Checkpoint(CheckpointConfig(**config.model_dump() | facts), state, parts, source, revision)


def _unpickle(file: Path, address: str) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise FsbenchError(
            f"{address} is not a PyTorch file of tensors and plain values, and loading anything else could run code. "
            "Check the download, or ask its authors for the bare state dict."
        ) from error
    except (RuntimeError, EOFError, KeyError, IndexError) as error:
        raise FsbenchError(f"{address} is damaged or is not a PyTorch file. Download it again.") from error
    if not isinstance(content, dict):
        raise FsbenchError(f"{address} holds a {type(content).__name__}, not a state dict.")
    return content


def _state_dict(content: dict[str, Any], entry: str | None, address: str) -> State:
    def is_state(value: object) -> bool:
        return isinstance(value, dict) and len(value) > 1 and all(map(torch.is_tensor, value.values()))

    if is_state(content) and not entry:
        return content
    states = {name: value for name, value in content.items() if is_state(value)}
    if entry:
        if entry not in states:
            raise unknown("entry", entry, states)
        return states[entry]
    if not states:
        raise FsbenchError(f"{address} holds no state dict, only: {', '.join(map(str, content))}.")
    if len(states) > 1:
        raise FsbenchError(
            f"{address} holds several sets of weights: {', '.join(states)}. Pick one: fsbench import --entry NAME."
        )
    return next(iter(states.values()))


def _sun_stages(state: State, content: dict[str, Any]) -> list[str]:
    """SUN's stages each save heads of their own."""
    if "params" in content:
        return ["student", "meta_baseline", "deepemd"]
    if "temp" in state:
        return ["student", "meta_baseline"]
    return ["student"] if under("classifier_local.", state) else ["teacher"]
