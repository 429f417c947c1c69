"""What a method is: a frozen dataclass whose fields are its settings. It holds no episode state."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from PIL.Image import Image
from torch import Tensor, nn

from fsbench.backbones import Backbone
from fsbench.method.source import Source, trace_source
from fsbench.nn.support import Classifier, Support

if TYPE_CHECKING:
    from fsbench.method.stage import Plan, Stage


@dataclass(frozen=True)
class Method(ABC):
    """Subclass `FeatureMethod` or `ImageMethod`."""

    version: ClassVar[int] = 1
    """Raise it when a change to the code changes the results."""
    transductive: ClassVar[bool] = False
    """Whether a query's prediction may depend on the other queries."""
    needs_stages: ClassVar[tuple[str, ...]] = ()
    """Training stages that the weights must have gone through."""
    optional_parts: ClassVar[tuple[str, ...]] = ()
    """Learned weights that keep their starting values if the checkpoint lacks them."""
    uncounted: ClassVar[tuple[str, ...]] = ()
    """Names for work that the audit cannot count, such as a solver outside torch."""
    source: ClassVar[Source | None] = None

    def __init_subclass__(cls) -> None:
        cls.source = trace_source(cls)  # now, because the file may be edited while this code goes on running

    def build(self, backbone: Backbone) -> nn.Module:
        """The module whose weights are the checkpoint: the backbone, with any learned parts around it."""
        return backbone

    @abstractmethod
    def adapt(self, model: Any, support: Support) -> Classifier:
        """Fit a classifier to one episode. `model` is a disposable view of what `build` returned.

        torch's global random generator is seeded for the episode.
        """

    def recipe(self, plan: "Plan") -> Sequence["Stage"]:
        """The stages that `fsbench train` runs, in order and with their published settings."""
        return []

    def label(self, stages: Sequence[str]) -> str | None:
        """The method's name in tables, if weights that went through just these stages make it another method."""
        return None


class FeatureMethod(Method):
    """Works on what `encode` makes of each image. The harness computes that once and caches it."""

    batched: ClassVar[bool] = False
    """Whether `adapt` and its classifier take several episodes at once, along a leading dimension.

    Such a method draws its random numbers with `support.draw`.
    """

    def views(self, image: Image, size: int, rng: random.Random) -> list[Image] | None:
        """Several size×size views of a source image, in place of the pipeline's one. `rng` is seeded by the image."""
        return None

    def encode(self, model: Any, images: Tensor) -> Tensor:
        """Images [B, 3, D, D], or their views [B, V, 3, D, D] → [B, ...], each on its own."""
        return model(images)


class ImageMethod(Method):
    """Works on the images themselves, so it can adapt the backbone."""
