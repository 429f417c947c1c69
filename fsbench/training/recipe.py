"""From a method's recipe and the user's settings to the stages that will run."""

from collections.abc import Mapping
from typing import Any

from fsbench.errors import FsbenchError, unknown
from fsbench.mappings import under
from fsbench.method import Method, Plan, Stage, configure, method_name, settings_of
from fsbench.results.record import BACKBONE
from fsbench.storage import slug
from fsbench.training.jobs import stage_settings

ALL = "all."
"""The prefix of a setting for every stage."""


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
        taken = stage.name in stages or f"{stage.name}." in (BACKBONE, ALL)
        if taken or not stage.name.isidentifier() or slug(stage.name) != stage.name:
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
    owners = {key.partition(".")[0] for key in settings if "." in key and not key.startswith((BACKBONE, ALL))}
    for owner in owners - stages.keys():
        raise unknown(f"stage of {name}", owner, stages)
    known = {key for stage in stages.values() for key in stage_settings(stage)}
    for key in under(ALL, settings).keys() - known:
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
    known, own = stage_settings(stage), under(f"{stage.name}.", settings)
    for key in own.keys() - known:
        raise unknown(f"setting of stage {stage.name}", key, known)
    shared = {key: value for key, value in under(ALL, settings).items() if key in known}
    return configure(stage, shared | own, f"stage {stage.name}")
