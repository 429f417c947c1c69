"""The classes that training may see, and each stage's episodes on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fsbench.data import ImageSet
from fsbench.episodes import FixedProtocol, Protocol
from fsbench.errors import FsbenchError
from fsbench.method import Stage
from fsbench.progress import note
from fsbench.text import listed
from fsbench.training.episodic import EpisodicStage
from fsbench.training.validation import Validation


@dataclass
class Splits:
    """The base and validation classes. The test classes are never loaded."""

    load: Callable[[str], ImageSet]

    @cached_property
    def train(self) -> ImageSet:
        data = self.load("train")
        data.require_unseen("training")
        if len(data.pool.classes) < 2:
            raise FsbenchError(f"Training needs at least 2 classes, and the train split of {data.name} has 1.")
        return data

    @cached_property
    def val(self) -> ImageSet:
        without = "To train without validation, pass --set all.val_episodes=0."
        try:
            data = self.load("val")
        except FsbenchError as error:
            raise FsbenchError(f"{error} {without}") from error
        data.require_unseen("validation")
        if shared := sorted(set(data.pool.classes) & set(self.train.pool.classes)):
            raise FsbenchError(
                f"Validation needs classes of its own, but the train and val splits of {data.name} share "
                f"{listed(shared)}. Divide the classes with --class-split FILE. {without}"
            )
        return data

    def for_stage(self, stage: Stage, protocol: Protocol) -> tuple[Stage, ImageSet, Protocol | None, Validation | None]:
        """The stage with its episodes' shape filled in, its images, their protocol, and its validation."""
        data, episodes = self.train, None
        checked: Protocol = FixedProtocol(5, 1)
        if isinstance(stage, EpisodicStage):
            shape = (stage.ways, stage.shots, stage.queries)
            episodes = checked = protocol
            if isinstance(protocol, FixedProtocol) or any(shape):
                usual = protocol if isinstance(protocol, FixedProtocol) else FixedProtocol(5, 5)
                episodes = FixedProtocol(
                    stage.ways or usual.ways, stage.shots or usual.shots, stage.queries or usual.queries
                )
                checked = replace(usual, shots=episodes.shots)
                stage = replace(stage, ways=episodes.ways, shots=episodes.shots, queries=episodes.queries)
            data, episodes = _fit(data, episodes)
        return stage, data, episodes, Validation(*_fit(self.val, checked)) if stage.val_episodes else None


def _fit(data: ImageSet, protocol: Protocol) -> tuple[ImageSet, Protocol]:
    """Leave out the classes that are too small for the episodes. If too few would remain, shrink the episodes."""
    if isinstance(protocol, FixedProtocol):
        sizes: Sequence[int] = sorted((size for size in data.pool.sizes if size > protocol.shots), reverse=True)
        if len(sizes) < 2:
            raise FsbenchError(
                f"{protocol.name} episodes need 2 classes of more than {protocol.shots} images, and the {data.split} "
                f"split of {data.name} has {len(sizes)}. Add images, or use a --protocol with fewer shots."
            )
        ways = min(protocol.ways, len(sizes))
        fitted = FixedProtocol(ways, protocol.shots, min(protocol.queries, sizes[ways - 1] - protocol.shots))
        if fitted != protocol:
            note(f"The {data.split} split of {data.name} is too small for {protocol.name}. Using {fitted.name}.")
        protocol = fitted
    return data.without_small_classes(protocol.min_images), protocol
