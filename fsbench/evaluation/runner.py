"""`fsbench.run`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from fsbench.backbones import Runtime, load_backbone
from fsbench.data import load_benchmark
from fsbench.data.tasks import QUICK, plan_tasks
from fsbench.errors import FsbenchError
from fsbench.evaluation.entries import plan_entries, require_known_datasets
from fsbench.evaluation.job import Job
from fsbench.evaluation.model import assemble, require_stages
from fsbench.evaluation.workers import Workers
from fsbench.method import MethodLike
from fsbench.results import Result
from fsbench.results.record import RANDOM


def run(
    method: MethodLike | Sequence[MethodLike],
    backbone: str | nn.Module | None = None,
    *,
    checkpoint: str | Path | None = None,
    stage: str | None = None,
    benchmark: str | None = None,
    dataset: Any = None,
    split: str = "test",
    protocol: str | Sequence[str] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    method_seed: int = 0,
    image_size: int | None = None,
    pipeline: str | None = None,
    settings: Mapping[str, Any] | None = None,
    settings_file: str | Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    data_dir: Path | None = None,
    class_split: Path | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    drop_small_classes: bool = False,
    allow_seen_classes: bool = False,
    out: str | Path | None = None,
    force: bool = False,
    download_only: bool = False,
    fail_together: bool = False,
) -> list[Result]:
    """Evaluate methods on shared episodes, and return one result for each method, data set and protocol.

    The arguments are the options of `fsbench run`; `settings` is `--set` and `settings_file` is `--settings`. `method`,
    `dataset` and `protocol` also take lists. Results are stored, and stored ones reused, only if `out` names a folder.
    Under torchrun, `fail_together` raises a method's divergence in every worker, for a caller that catches it.
    """
    workers = Workers.join(fail_together)
    runtime = Runtime.choose(workers.device(device), precision)
    entries, options = plan_entries(as_list(method), settings, settings_file)
    datasets = as_list(dataset)
    if not checkpoint:
        for entry in entries:
            require_stages(entry.base, [], backbone if isinstance(backbone, str) else "nest")
    tasks = plan_tasks(
        benchmark,
        datasets,
        as_list(protocol),
        episodes=episodes,
        seed=None if seed is None else int(seed),
        split=split,
        drop_small_classes=drop_small_classes,
        data_dir=data_dir,
        class_split=class_split,
        image_column=image_column,
        label_column=label_column,
    )
    require_known_datasets(entries, {task.data.name for task in tasks})
    has_own_size = checkpoint not in (None, RANDOM) or isinstance(backbone, nn.Module)
    if (benchmark or not datasets) and not (image_size or has_own_size):
        image_size = load_benchmark(benchmark or QUICK).image_size
    weights = load_backbone(
        backbone, checkpoint, stage=stage, image_size=image_size, pipeline=pipeline, options=options
    )

    jobs = [
        Job(entry.method_for(task.data.name), entry.source, weights, runtime, task, int(method_seed))
        for entry in entries
        for task in tasks
    ]
    for job in jobs:
        if job.seen_classes and not allow_seen_classes:
            raise FsbenchError(
                f"The checkpoint was trained on {len(job.seen_classes)} {split} classes of {job.task.data.name}, "
                f"such as {job.seen_classes[0]!r}, so they are not novel. Evaluate on other classes, or pass "
                "--allow-seen-classes to get a result that is marked."
            )
        assemble(job.method, weights)  # a method that cannot use these weights fails before any other runs
    if download_only:
        return []
    return [job.result(Path(out).expanduser() if out else None, force, workers) for job in jobs]


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
