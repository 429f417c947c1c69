"""`train`: a method's recipe, from its first stage to a checkpoint."""

from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fsbench.backbones import Runtime
from fsbench.backbones.checkpoint import CONFIG, WEIGHTS
from fsbench.data import load_dataset
from fsbench.episodes import parse_protocol
from fsbench.errors import FsbenchError, unknown
from fsbench.evaluation.workers import Workers
from fsbench.mappings import under
from fsbench.method import MethodLike, Plan, find_method, method_name
from fsbench.progress import note
from fsbench.results.record import BACKBONE
from fsbench.storage import copy_file
from fsbench.training import folders, stage_cache
from fsbench.training.card import write_card
from fsbench.training.jobs import Job
from fsbench.training.loop import Loop
from fsbench.training.optimising import Stepper
from fsbench.training.origin import Origin
from fsbench.training.recipe import configure_method, plan_stages
from fsbench.training.splits import Splits

PRESETS = ("paper", "small")


def train(
    method: MethodLike,
    backbone: str | None = None,
    *,
    dataset: str | Path,
    out: str | Path,
    protocol: str = "5w5s",
    preset: str = "paper",
    init: str | Path | None = None,
    stage: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    image_size: int | None = None,
    pipeline: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    loaders: int | None = None,
    **data_options: Any,
) -> Path:
    """Train on the base classes, and return the checkpoint's folder. Call it again to resume.

    `settings` are the method's (`KEY`), a stage's (`STAGE.KEY`), every stage's (`all.KEY`) and the backbone's
    (`backbone.KEY`). `stage` stops the recipe after that stage. `data_options` go to `load_dataset`.
    """
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if not 0 <= seed < 2**32 or (max_steps is not None and max_steps < 1):
        raise FsbenchError("The seed must be from 0 to 2**32 - 1, and --max-steps at least 1.")
    out, settings, small = Path(out).expanduser(), settings or {}, preset == "small"
    chosen, episodes = configure_method(find_method(method), settings), parse_protocol(protocol)
    workers = Workers.join()
    runtime = Runtime.choose(workers.device(device), precision)
    splits = Splits(partial(load_dataset, dataset, **data_options))
    options = under(BACKBONE, settings)
    if "drop_path" in options:
        raise FsbenchError("Drop path is a stage's setting. Write --set STAGE.drop_path, or all.drop_path.")
    origin = Origin(
        backbone, str(init) if init else None, splits.train.name, small, image_size, pipeline, options, seed
    )

    run: dict[str, Any] = {"method": method_name(chosen), "preset": preset, "protocol": episodes.name}
    run |= {"settings": to_jsonable_python(settings), "max_steps": max_steps}
    run |= {"image_size": image_size, "pipeline": pipeline}
    jobs: dict[str | None, Job] = {}
    stages = plan_stages(chosen, Plan(origin.name, splits.train.name), small, settings, stage)
    if not (backbone or init or stages[0].pretrained):
        raise FsbenchError("Name the network to train, such as --backbone nest. `fsbench list backbones` shows them.")
    for each in stages:
        start = jobs[each.start] if each.start else origin.weights(each)
        teacher = jobs.get(each.teacher)
        jobs[each.name] = Job(*splits.for_stage(each, episodes), start, teacher, seed, runtime.precision, run)
        jobs[each.name].rehearse()

    last = list(jobs.values())[-1]
    if not init and last.from_scratch and origin.published:
        note(f"Starting from random weights. `--init pretrained` would take {origin.name}'s published ones.")

    with folders.claim(out, list(jobs.values())) if workers.leads else nullcontext():
        for job in jobs.values():
            _run_job(job, out, runtime, workers, loaders)
        if workers.leads:
            write_card(out, last.config())
            for name in (WEIGHTS, CONFIG):
                copy_file(last.folder(out) / name, out / name)
    workers.gather(None)
    return out


def _run_job(job: Job, out: Path, runtime: Runtime, workers: Workers, loaders: int | None) -> None:
    folder = job.folder(out)
    with ExitStack() as stack:
        if workers.leads:
            stack.enter_context(stage_cache.shared(job, folder))
        if not workers.gather(folders.is_finished(folder))[0]:
            stepper = Stepper(job.stage, job.network(out, runtime), job.origin.pipeline, runtime, workers)
            Loop(job, stepper, folder, workers, loaders).run()
        else:
            note(f"{job.stage.name}: already trained, so it is reused.")
    workers.gather(None)
