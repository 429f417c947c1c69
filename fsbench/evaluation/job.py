"""One method on one task: its keys, its resumable scoring and its record."""

import time
import uuid
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from fsbench.backbones import Runtime, Weights
from fsbench.data.tasks import Task
from fsbench.errors import FsbenchError
from fsbench.evaluation import machine
from fsbench.evaluation.audit import count_cost
from fsbench.evaluation.evaluator import Evaluator
from fsbench.evaluation.feature_cache import FeatureCache
from fsbench.evaluation.journal import Journal
from fsbench.evaluation.model import build_model
from fsbench.evaluation.workers import Workers
from fsbench.method import FeatureMethod, Method, method_label, method_name, settings_of
from fsbench.method.settings import default_settings
from fsbench.method.source import harness_hash
from fsbench.progress import note, progress
from fsbench.results import DataInfo, Result, SettingsSource, mean_interval
from fsbench.results.record import BACKBONE, result_name
from fsbench.storage import cache_dir, digest


@dataclass(frozen=True)
class Job:
    method: Method
    settings_source: SettingsSource | None
    weights: Weights
    runtime: Runtime
    task: Task
    method_seed: int

    def result(self, out: Path | None, force: bool, workers: Workers) -> Result:
        """The stored result if there is one, or else a new one, stored in `out`."""
        stored = None if force or out is None else self._stored(out)
        stored = workers.gather(stored)[0]
        if stored:
            return stored
        folder = None if not self._is_repeatable else out / ".progress" if out else cache_dir("progress")
        journal = Journal(folder and folder / self.key)
        result = self._compute(journal, None if force else self._feature_cache(), workers)
        if workers.leads:
            if out:
                result.save(out)
            journal.delete()
        return result

    @cached_property
    def key(self) -> str:
        if not self._is_repeatable:
            return uuid.uuid4().hex
        task, source = self.task, self.settings_source
        return digest(
            self._input_key,
            self._method_key,
            harness_hash("nn", "evaluation"),
            [task.hash, task.protocol, task.seed, task.data.split, task.data.status, task.data.excluded_classes],
            task.benchmark and [task.benchmark.name, task.benchmark.version],
            source and source.model_dump(),
            self.weights.info.model_dump(),
        )

    @property
    def seen_classes(self) -> list[str]:
        return self.weights.config.seen(self.task.data.pool.classes)

    @property
    def _is_repeatable(self) -> bool:
        """Whether all the code that decides the result is known, so that stored work can be trusted."""
        return self.weights.has_key and self.method.source is not None

    @property
    def _input_key(self) -> object:
        """What decides the backbone's output for an image."""
        return [
            self.weights.info.hash,
            self.weights.config.model_dump(),
            asdict(self.weights.pipeline),
            [self.task.data.name, self.task.data.inverted],
            [self.runtime.precision, self.runtime.device.type],
            harness_hash("backbones"),
        ]

    @property
    def _method_key(self) -> object:
        source = self.method.source
        return [method_name(self.method), source and source.hash, settings_of(self.method), self.method_seed]

    def _feature_cache(self) -> FeatureCache | None:
        """Methods that keep the default `encode` share their features."""
        cls = type(self.method)
        if not issubclass(cls, FeatureMethod) or not self.weights.has_key:
            return None
        if all(getattr(cls, name) is getattr(FeatureMethod, name) for name in ("build", "views", "encode")):
            return FeatureCache(digest(self._input_key))
        return FeatureCache(digest(self._input_key, self._method_key, harness_hash("nn"))) if cls.source else None

    def _stored(self, out: Path) -> Result | None:
        names = method_name(self.method), self.weights.config.architecture, self.task.data.name, self.task.protocol
        file = out / result_name(*names, self.key)
        if not file.exists():
            return None
        try:
            result = Result.load(file)
        except FsbenchError:
            note(f"{file.name} is damaged. Computing it again.")
            return None
        note(f"{file.name} is already there. --force computes it again.")
        return result

    def _compute(self, journal: Journal, cache: FeatureCache | None, workers: Workers) -> Result:
        task, name = self.task, method_name(self.method)
        model = build_model(self.method, self.weights, self.runtime)
        evaluator = Evaluator(self.method, model, self.weights.pipeline, self.runtime, self.method_seed)
        journals = workers.gather(journal.read())
        scores = {index: score for found, _ in journals for index, score in found.items()}
        seconds = max(spent for _, spent in journals)
        remaining = [episode for episode in task.episodes if episode.index not in scores]
        if scores:
            note(f"Resuming {name} on {task.data.name} {task.protocol}: {len(scores)} episodes are done.")

        machine.reset_peak_memory(self.runtime.device)
        started = last = time.perf_counter()
        batches = evaluator.score(task.data, remaining, cache, workers)
        shown = progress(f"{name} on {task.data.name} {task.protocol}", len(task.episodes), len(scores))
        with workers.scoring(), shown as advance:
            for batch in batches:
                now = time.perf_counter()
                journal.append(batch, (now - last) / workers.count)
                scores |= batch
                advance(len(batch) * workers.count)
                last = now
        for others in workers.gather(scores):
            scores |= others
        return self._record(
            [scores[each.index] for each in task.episodes], seconds + time.perf_counter() - started, workers
        )

    def _record(self, accuracies: list[float], seconds: float, workers: Workers) -> Result:
        method, weights, task, pool = self.method, self.weights, self.task, self.task.data.pool
        options = {BACKBONE + key: value for key, value in weights.config.options.items()}
        defaults = default_settings(method)
        settings = settings_of(method) | options
        accuracy, ci95 = mean_interval(accuracies)
        return Result(
            key=self.key,
            method=method_name(method),
            label=method_label(method, weights.config.stages),
            method_version=method.version,
            method_hash=method.source.hash if method.source else "unknown",
            transductive=method.transductive,
            settings=settings,
            changed_settings=[key for key, value in settings.items() if (key, value) not in defaults.items()],
            settings_source=self.settings_source,
            backbone=weights.config.architecture,
            weights=weights.info,
            pipeline=weights.pipeline.name,
            pipeline_version=weights.pipeline.version,
            image_size=weights.pipeline.size,
            precision=self.runtime.precision,
            benchmark=task.benchmark.name if task.benchmark else None,
            benchmark_version=task.benchmark.version if task.benchmark else None,
            dataset=task.data.name,
            split=task.data.split,
            data=DataInfo(
                fingerprint=pool.fingerprint,
                status=task.data.status,
                classes=len(pool.classes),
                images=len(pool),
                reuse=round(sum(len(each.support) + len(each.query) for each in task.episodes) / len(pool), 2),
                duplicates=task.data.duplicates,
                excluded_classes=list(task.data.excluded_classes),
                seen_classes=self.seen_classes,
            ),
            protocol=task.protocol,
            episodes=len(accuracies),
            seed=task.seed,
            method_seed=self.method_seed,
            episode_hash=task.hash,
            accuracy=accuracy,
            ci95=ci95,
            seconds=round(seconds, 2),
            peak_memory_mb=machine.peak_memory_mb(self.runtime.device),
            audit=count_cost(method, weights),
            hardware=machine.hardware(self.runtime.device, workers.count),
            versions=machine.versions(),
            episode_accuracies=accuracies,
        )
