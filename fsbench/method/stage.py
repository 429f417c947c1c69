"""What a training stage is: a frozen dataclass whose fields are its settings, with a loss for the loop to minimise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from numpy.typing import ArrayLike
from PIL.Image import Image
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fsbench.backbones import Backbone
from fsbench.data import Pipeline
from fsbench.episodes import Episode
from fsbench.method.contract import Method
from fsbench.method.source import Source, trace_source

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Plan:
    """What a published recipe can depend on."""

    backbone: str
    dataset: str


@dataclass(frozen=True)
class Batch:
    views: list[Tensor]
    """Each of the stage's views of the images, normalised: [B, 3, D, D], or [B, V, 3, D, D] for a stack of V."""
    labels: Tensor
    """[B]: each image's base class."""
    episodes: list[Episode]
    """In an episodic stage, the images are each episode's support set and then its queries."""
    progress: float
    """The share of the stage that is done."""


class Network(nn.Module):
    """What a stage trains: the `model` that becomes the checkpoint, and `heads` that only training uses."""

    def __init__(self, model: nn.Module, heads: nn.ModuleDict, teacher: "Network | None" = None) -> None:
        super().__init__()
        self.model: Any = model
        self.heads: Any = heads
        self.teacher: Any
        vars(self)["teacher"] = teacher  # frozen, so not a submodule

    @property
    def backbone(self) -> Backbone:
        return next(module for module in self.model.modules() if isinstance(module, Backbone))


@dataclass(frozen=True, kw_only=True)
class Stage(ABC):
    """One step of a recipe. The fields from `epochs` on are its `--set STAGE.KEY=VALUE` settings."""

    name: str
    method: Method | None = None
    """The method whose model is trained and validated. Without one: the backbone, and its cosine nearest centroid."""
    start: str | None = None
    """The earlier stage whose weights this one goes on from."""
    teacher: str | None = None
    """The earlier stage whose frozen network this one learns from."""
    backbone: str | None = None
    """A backbone of its own, for a network on the side."""
    options: tuple[tuple[str, Any], ...] = ()
    """Options that the stage needs of its backbone."""
    pretrained: bool = False
    """Whether a first stage starts from the backbone's published weights, where there are some."""

    epochs: PositiveInt = 100
    steps: PositiveInt | None = None
    """In an epoch. By default, one pass over the images."""
    batch: PositiveInt = 128
    """Images, or episodes, in a step, over all devices."""
    accumulate: PositiveInt = 1
    """Each device takes its share of a batch in this many passes."""
    optimizer: Literal["adamw", "adam", "sgd", "nesterov"] = "adamw"
    lr: PositiveFloat = 1e-3
    parts_lr: PositiveFloat | None = None
    """The learning rate of the weights outside the backbone, if it differs."""
    weight_decay: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None
    """The largest gradient norm."""
    warmup: NonNegativeFloat = 0
    """Epochs over which the learning rate rises from `warmup_lr`."""
    warmup_lr: NonNegativeFloat = 0
    schedule: Literal["cosine", "step", "constant"] = "cosine"
    min_lr: NonNegativeFloat = 0
    """Where the cosine ends."""
    milestones: tuple[PositiveInt, ...] = ()
    """Epochs at which the `step` schedule multiplies the learning rate by `decay`."""
    decay: PositiveFloat = 0.1
    lr_changes: Literal["step", "epoch"] = "step"
    drop_path: Annotated[float, Field(ge=0, lt=1)] = 0
    """For backbones that have it."""
    freeze_backbone: bool = False
    keep: Literal["last", "best"] = "last"
    """The epoch whose weights are the stage's result. `best` goes by validation accuracy."""
    val_episodes: NonNegativeInt = 600
    val_every: PositiveInt = 1
    """Epochs between validations."""
    save_every: PositiveInt | None = None
    """Epochs between extra checkpoints, which `--stage NAME/epoch-N` evaluates."""

    keeps_heads: ClassVar[bool] = False
    """Whether the heads go into the stage's checkpoint, as a teacher's must."""
    source: ClassVar[Source | None] = None

    def __init_subclass__(cls) -> None:
        cls.source = trace_source(cls)

    def small(self) -> Self:
        """This stage in the `small` preset: a few minutes on a CPU."""
        return self

    def heads(self, backbone: Backbone, classes: int) -> dict[str, nn.Module]:
        return {}

    def views(self, image: Image, pipeline: Pipeline) -> Sequence[Image | ArrayLike]:
        """The uint8 views of one image. The generators of `random`, NumPy and torch are seeded for it."""
        return [pipeline.pixels(image)]

    @abstractmethod
    def loss(self, net: Network, batch: Batch) -> Tensor:
        """The mean loss over the batch's images or episodes. torch's generator is seeded for the batch."""

    def update(self, net: Network, optimizer: torch.optim.Optimizer, progress: float) -> None:
        """Apply a step's gradients. They, and the network's buffers, have been averaged over the devices."""
        optimizer.step()
