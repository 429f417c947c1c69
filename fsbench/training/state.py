"""What a stage needs to go on after a kill, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from fsbench.errors import FsbenchError
from fsbench.mappings import under
from fsbench.storage import atomic
from fsbench.training.metrics import Metrics
from fsbench.training.optimising import Stepper

STATE = "state.safetensors"


@dataclass
class State:
    """With the weights and the optimiser's moments, this is all: every random draw follows from the step's number."""

    step: int = 0
    log: list[Metrics] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    """The network's weights at its best validation so far."""

    def write(self, folder: Path, stepper: Stepper) -> None:
        tensors = {f"net.{name}": each for name, each in stepper.net.state_dict().items()}
        tensors |= {f"best.{name}": each for name, each in self.best.items()}
        for index, weight in enumerate(stepper.weights):
            tensors |= {
                f"moments.{index}.{name}": each for name, each in stepper.optimizer.state.get(weight, {}).items()
            }
        plain = {name: each.cpu().clone(memory_format=torch.contiguous_format) for name, each in tensors.items()}
        with atomic(folder / STATE) as file:
            file.write_bytes(save(plain, {"progress": json.dumps([self.step, self.log])}))

    @classmethod
    def restore(cls, folder: Path, stepper: Stepper) -> "State":
        """Load the saved state, if there is one, into the stepper."""
        file = folder / STATE
        if not file.exists():
            return cls()
        try:
            tensors = load_file(file)
            with safe_open(file, "pt") as opened:
                step, log = json.loads(opened.metadata()["progress"])
        except SafetensorError as error:
            raise FsbenchError(f"{file} is damaged ({error}). Delete it to start this stage afresh.") from error
        stepper.net.load_state_dict(under("net.", tensors))
        for index, weight in enumerate(stepper.weights):
            for name, each in under(f"moments.{index}.", tensors).items():
                # Fused optimisers need a moment's memory in the same order as its weight's.
                moment = each.to(weight.device, copy=True) if name == "step" else torch.empty_like(weight).copy_(each)
                stepper.optimizer.state[weight][name] = moment
        return cls(step, log, {name: each.clone() for name, each in under("best.", tensors).items()})
