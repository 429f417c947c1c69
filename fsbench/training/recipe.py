"""From a method's recipe and the user's settings to the jobs that will run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fsbench.data import ImageSet
from fsbench.data.sources.base import listed
from fsbench.episodes import FixedProtocol, Protocol
from fsbench.errors import FsbenchError, unknown
from fsbench.method import Method, Plan, Stage, configure, method_name, settings_of
from fsbench.progress import note
from fsbench.storage import slug
from fsbench.training.episodic import EpisodicStage
from fsbench.training.jobs import stage_settings
from fsbench.training.validation import Validation

BACKBONE, ALL = "backbone", "all"
"""What can stand before the dot of a setting, besides a stage's name."""


def addressed_to(owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in settings.items() if key.startswith(f"{owner}.")}


def configure_method(method: Method, settings: Mapping[str, Any]) -> Method:
    own = {key: value for key, value in settings.items() if "." not in key}
    for key in own.keys() - settings_of(method).keys():
        hint = f"A stage's setting is written STAGE.{key}, or all.{key} for every stage."
        raise unknown(f"setting of {method_name(method)}", key, settings_of(method), hint)
    return configure(method, own, method_name(method))


def plan_stages(method: Method, plan: Plan, small: bool, settings: Mapping[str, Any], last: str | None) -> list[Stage]:
    """The method's stages with the user's settings. With `last`, just that stage and those that it needs."""
    name = method_name(method)
    stages: dict[str, Stage] = {}
    for stage in method.recipe(plan):
        if stage.name in (*stages, BACKBONE, ALL) or not stage.name.isidentifier() or slug(stage.name) != stage.name:
            raise FsbenchError(
                f"{name} cannot call a stage {stage.name!r}. Give each a name of its own, like `pretrain`."
            )
        for needed in filter(None, (stage.start, stage.teacher)):
            if needed not in stages:
                raise FsbenchError(f"Stage {stage.name} of {name} needs {needed!r}, which must come before it.")
        stages[stage.name] = stage.small() if small else stage
    if not stages:
        raise FsbenchError(
            f"{name} has no training recipe; `fsbench run` evaluates it as it is. To train it on episodes, give it\n"
            '  def recipe(self, plan): return [fsbench.EpisodicStage(name="meta_train", method=self)]'
        )
    for owner in {key.partition(".")[0] for key in settings if "." in key} - {BACKBONE, ALL, *stages}:
        raise unknown(f"stage of {name}", owner, stages)
    known = {key for stage in stages.values() for key in stage_settings(stage)}
    for key in addressed_to(ALL, settings).keys() - known:
        raise unknown("setting of a stage", key, known)
    for key in known & settings.keys():
        raise FsbenchError(f"Say which stage's {key} you mean: --set STAGE.{key}, or all.{key} for every stage.")
    if last is not None and last not in stages:
        raise unknown(f"stage of {name}", last, stages)

    wanted = {last} if last else set(stages)
    for stage in reversed(stages.values()):
        if stage.name in wanted:
            wanted |= set(filter(None, (stage.start, stage.teacher)))
    configured = [_configure_stage(stage, settings) for stage in stages.values()]
    return [stage for stage in configured if stage.name in wanted]


def _configure_stage(stage: Stage, settings: Mapping[str, Any]) -> Stage:
    known, own = stage_settings(stage), addressed_to(stage.name, settings)
    for key in own.keys() - known:
        raise unknown(f"setting of stage {stage.name}", key, known)
    shared = {key: value for key, value in addressed_to(ALL, settings).items() if key in known}
    return configure(stage, shared | own, f"stage {stage.name}")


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
