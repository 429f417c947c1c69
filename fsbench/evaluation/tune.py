"""`fsbench tune`: a grid search on validation classes."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsbench.data import DATASETS, ImageSet, load_dataset
from fsbench.data.load import novel_classes
from fsbench.errors import DivergedError, FsbenchError
from fsbench.evaluation.entries import plan_entries
from fsbench.evaluation.runner import as_list, run
from fsbench.evaluation.workers import Workers
from fsbench.method import MethodLike, SettingsFile, method_name, settings_of
from fsbench.progress import note
from fsbench.results import Result
from fsbench.results.record import BACKBONE
from fsbench.storage import digest, slug

ROUNDING = 1e-4
"""In points. A record keeps four decimals of each episode's accuracy, so equal means can differ by this much."""
LOADING = ("data_dir", "class_split", "image_column", "label_column")


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    results: list[Result]
    """For each data set and protocol, except where the method diverged."""
    accuracies: dict[str, float | None]
    """For each data set, the mean over the protocols, or None where the method diverged."""


@dataclass(frozen=True)
class Tuning:
    trials: list[Trial]
    best: Trial
    best_for: dict[str, Trial]
    """For each data set, if they were tuned for one by one."""
    file: Path


def tune(
    method: MethodLike,
    backbone: Any = None,
    *,
    grid: Mapping[str, Sequence[Any]],
    dataset: Any = None,
    borrow: Mapping[str, Any] | None = None,
    per_dataset: bool = False,
    episodes: int = 100,
    settings: Mapping[str, Any] | None = None,
    out: str | Path = "tuning",
    **options: Any,
) -> Tuning:
    """Try every combination in `grid` on shared validation episodes, and write the winners as a settings file in `out`.

    `borrow` maps a data set without validation classes to the one whose classes stand in for them. `options` are those
    of `fsbench.run`. Trials are stored in `out` too, so the same call resumes.
    """
    if not grid or not all(grid.values()):
        raise FsbenchError("Give each setting some values to try, such as --grid lr=1e-4,1e-3.")
    if per_dataset and any(key.startswith(BACKBONE) and len(values) > 1 for key, values in grid.items()):
        raise FsbenchError("A backbone's options cannot differ between data sets. Tune them without --per-dataset.")
    tried = [
        _checked(method, {**(settings or {}), **dict(zip(grid, each, strict=True))})
        for each in itertools.product(*grid.values())
    ]
    out = Path(out).expanduser()
    loading = {name: options.pop(name, None) for name in LOADING}
    judges = _validation_sets(as_list(dataset), borrow or {}, loading)
    sets = {data.name: data for data in judges.values()}

    trials = []
    for values in tried:
        results: dict[str, list[Result]] = {name: [] for name in sets}
        for name, data in sets.items():
            try:
                results[name] = run(
                    method, backbone, dataset=data, split="val", episodes=episodes, settings=values,
                    out=out / "trials", fail_together=True, **options,
                )  # fmt: skip
            except DivergedError as error:
                note(f"With {values} on {name}: {error}")
        means = {
            name: statistics.fmean(r.accuracy for r in found) if found else None for name, found in results.items()
        }
        trials.append(Trial(values, [*itertools.chain(*results.values())], means))

    overall = _best(trials, list(sets))
    chosen = {target: _best(trials, [data.name]) for target, data in judges.items() if per_dataset}
    owner = overall.results[0].method
    shared = {key: value for key, value in overall.settings.items() if key.startswith(BACKBONE)}

    def addressed(trial: Trial) -> dict[str, Any]:
        """To this method alone, so that the file leaves the other methods of a run as they are."""
        return {f"{owner}.{key}": value for key, value in trial.settings.items() if key not in shared}

    protocols = ", ".join(dict.fromkeys(result.protocol for result in overall.results))
    chosen_on = f"validation classes of {', '.join(sets)} ({episodes} episodes of {protocols})"
    study = digest([result.key for trial in trials for result in trial.results], list(judges), per_dataset)
    name = f"{slug(owner)}-{study[:8]}"
    overrides = {target: addressed(trial) for target, trial in chosen.items()}
    file = out / f"{name}.toml"
    if Workers.join().leads:
        SettingsFile(name, addressed(overall) | shared, overrides, chosen_on).write(file)
    return Tuning(trials, overall, chosen, file)


def _checked(method: MethodLike, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values in the types of their settings. A bad one fails here, before any trial runs."""
    (entry,), _ = plan_entries([method], values, None)
    typed = settings_of(entry.method_for(""))
    keys = {key: key.removeprefix(f"{method_name(entry.base)}.") for key in values}
    checked = {name: typed.get(name, values[key]) for key, name in keys.items()}
    return {name: "none" if value is None else value for name, value in checked.items()}  # TOML has no null


def _validation_sets(
    sources: Sequence[Any], borrow: Mapping[str, Any], loading: Mapping[str, Any]
) -> dict[str, ImageSet]:
    """For each data set to be tuned for, the classes that judge it. None of them is a test class of any of these."""
    if not (sources or borrow):
        raise FsbenchError("Name the data set whose validation classes to tune on, such as --dataset cifar_fs.")
    judges = {}
    for source in sources:
        if isinstance(source, str) and source in borrow:
            continue
        declared = DATASETS.get(source) if isinstance(source, str) and not loading["class_split"] else None
        if declared and not declared.classes["val"]:
            raise FsbenchError(f"{source} has no validation classes. Tune on another's: --borrow {source}=omniglot.")
        data = load_dataset(source, "val", **loading)
        if data.name in judges:
            raise FsbenchError(f"Two of the data sets are named {data.name}. Rename one.")
        judges[data.name] = data
    for target, source in borrow.items():
        judges[target if target in DATASETS else Path(target).stem] = load_dataset(source, "val", **loading)
    tested = {name for each in (*sources, *borrow, *borrow.values()) for name in novel_classes(each, **loading)}
    sets = {data.name: data for data in judges.values()}
    for name, data in sets.items():
        data.require_unseen("tuning")
        sets[name] = data.without_classes(tested, "which are test classes of another of the data sets")
    return {target: sets[data.name] for target, data in judges.items()}


def _best(trials: Sequence[Trial], datasets: Sequence[str]) -> Trial:
    """The highest mean accuracy; of equals, the first in the grid."""
    finished = [trial for trial in trials if all(trial.accuracies[name] is not None for name in datasets)]
    if not finished:
        raise FsbenchError(f"Every trial diverged on {' or '.join(datasets)}. Try lower learning rates.")
    means = [statistics.fmean(trial.accuracies[name] or 0 for name in datasets) for trial in finished]
    return next(trial for trial, mean in zip(finished, means, strict=True) if mean >= max(means) - ROUNDING)
