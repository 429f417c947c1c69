"""What to call each result. Results share a name, and so a row, only if they share a set-up."""

import json
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from fsbench.mappings import grouped
from fsbench.results import Result, SettingsSource
from fsbench.results.record import BACKBONE, RANDOM
from fsbench.storage import slug

STOCK = "hf://timm/"


@dataclass(frozen=True)
class Name:
    method: str
    backbone: str

    def __str__(self) -> str:
        return f"{self.method} on {self.backbone}" if self.backbone else self.method


def assignment(key: str, value: JsonValue) -> str:
    """A setting as `--set` spells it."""
    if isinstance(value, list):
        return f"{key}={','.join(map(str, value))}"
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"


def has_stock_weights(result: Result) -> bool:
    """Whether the backbone's name alone finds the weights."""
    return result.weights.training is None and result.weights.source.startswith(STOCK)


def has_random_weights(result: Result) -> bool:
    return result.weights.training is None and result.weights.source == RANDOM


def name_results(results: Sequence[Result], pool_seeds: bool = False, leaderboard: bool = False) -> list[Name]:
    """A name shows what is unusual about a result, and whatever else it takes to tell it from the others.

    `pool_seeds` gives one name to the runs of a training recipe. The `leaderboard` has columns for the image size and
    pipeline, and goes by a method's version, whatever its code or precision.
    """
    drafts = [_Draft(result, [], _weights(result)) for result in results]
    _add_settings(drafts)
    _add_backbone_options(drafts)

    def distinguish(part: str, detail: Callable[[Result], object], everywhere: bool = False) -> None:
        for alike in [drafts] if everywhere else grouped(drafts, _Draft.name).values():
            details = [str(detail(draft.result) or "") for draft in alike]
            if len(set(details)) > 1:
                for draft, text in zip(alike, details, strict=True):
                    getattr(draft, part).append(text)

    def unless_pooled(detail: Callable[[Result], object]) -> Callable[[Result], object]:
        return lambda each: None if pool_seeds and each.weights.training else detail(each)

    distinguish("backbone", lambda each: f"{each.image_size} px", everywhere=not leaderboard)
    distinguish("backbone", lambda each: f"{each.pipeline} pipeline", everywhere=not leaderboard)
    distinguish("backbone", lambda each: f"pipeline version {each.pipeline_version}")
    distinguish("backbone", lambda each: (training := each.weights.training) and f"stage {training.stage}")
    distinguish("backbone", lambda each: (training := each.weights.training) and f"trained on {training.dataset}")
    distinguish("backbone", unless_pooled(lambda each: each.weights.source))
    distinguish("backbone", lambda each: (training := each.weights.training) and f"from {training.init}")
    distinguish("backbone", lambda each: (training := each.weights.training) and f"recipe {training.recipe[:8]}")
    distinguish("backbone", unless_pooled(lambda each: (training := each.weights.training) and f"seed {training.seed}"))
    distinguish("backbone", unless_pooled(lambda each: f"weights {each.weights.hash[:8]}"))
    distinguish("backbone", lambda each: each.weights.pretraining)
    distinguish("method", lambda each: each.method)
    distinguish("method", lambda each: f"version {each.method_version}")
    distinguish("method", lambda each: (source := each.settings_source) and f"file {source.hash[:8]}")
    distinguish("method", lambda each: f"method seed {each.method_seed}")
    distinguish("method", lambda each: f"episode seed {each.seed}")
    if not leaderboard:
        distinguish("method", lambda each: each.precision)
        distinguish("method", lambda each: f"code {each.method_hash[:8]}")
        for draft in drafts:
            draft.method.append("transductive" if draft.result.transductive else "")
    return [draft.name() for draft in drafts]


@dataclass
class _Draft:
    result: Result
    method: list[str]
    backbone: list[str]

    def name(self) -> Name:
        def joined(name: str, details: list[str]) -> str:
            return f"{name} ({', '.join(filter(None, details))})" if any(details) else name

        return Name(joined(self.result.label, self.method), joined(self.result.backbone, self.backbone))


def _weights(result: Result) -> list[str]:
    training = result.weights.training
    if training is None:
        source = result.weights.source
        return [] if has_stock_weights(result) else ["random weights" if has_random_weights(result) else source]
    borrowed = "" if training.method == result.method else f"{training.method} {training.stage}"
    as_published = training.preset == "paper" and not training.modified
    return [borrowed, "" if as_published else f"{training.preset} preset", "modified" if training.modified else ""]


def _add_settings(drafts: Sequence[_Draft]) -> None:
    """Changed settings. In a sweep of one or two settings, the row with their defaults shows them too.

    A settings file stands for its values, except those that its record says `--set` replaced. Those that differ within
    one data set must have come from `--set` too.
    """
    for (_, file), alike in grouped(drafts, lambda draft: (draft.result.label, draft.result.settings_source)).items():
        results = [draft.result for draft in alike]
        parts = grouped(results, lambda each: each.dataset).values() if file else [results]
        varied = {key for part in parts for key in _differing(part) if not key.startswith(BACKBONE)}
        if file:
            varied.update(file.replaced)
        elif len(varied) > 2:
            varied = {key for key in varied if key in _differing([r for r in results if key not in r.changed_settings])}
        for draft in alike:
            own = draft.result.method_settings
            keys = varied if file else varied.union(draft.result.changed_settings)
            draft.method += [_file_name(draft.result, file)] if file else []
            draft.method += [assignment(key, own[key]) for key in sorted(keys & own.keys())]


def _file_name(result: Result, file: SettingsSource) -> str:
    """`fsbench tune` names its files METHOD-HASH."""
    is_tunes = re.fullmatch(slug(result.method) + "-[0-9a-f]{8}", file.name) and file.chosen_on.startswith("validation")
    return "tuned" if is_tunes else f"{file.name} settings"


def _add_backbone_options(drafts: Sequence[_Draft]) -> None:
    """Those that come with a trained checkpoint are shown only where they differ within its preset."""

    def architecture(draft: _Draft) -> Hashable:
        return draft.result.backbone, draft.result.weights.training and draft.result.weights.training.preset

    for alike in grouped(drafts, architecture).values():
        varied = _differing([draft.result for draft in alike])
        for draft in alike:
            for key, value in sorted(draft.result.settings.items()):
                if key.startswith(BACKBONE) and (key in varied or not draft.result.weights.training):
                    draft.backbone.append(assignment(key.removeprefix(BACKBONE), value))


def _differing(results: Sequence[Result]) -> set[str]:
    keys = {key for each in results for key in each.settings}
    return {key for key in keys if any(each.settings.get(key) != results[0].settings.get(key) for each in results)}
