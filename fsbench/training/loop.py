"""The training loop."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch
from torch.utils.data import DataLoader, Dataset

from fsbench.backbones.runtime import is_out_of_memory
from fsbench.errors import FsbenchError
from fsbench.evaluation.workers import Workers, own_cores
from fsbench.progress import note, progress
from fsbench.training.batches import Batches, Portion, own_random_state
from fsbench.training.jobs import Job
from fsbench.training.metrics import Metrics, write_metrics
from fsbench.training.optimising import Stepper
from fsbench.training.state import STATE, State
from fsbench.training.validation import validate

LOG_STEPS = 20
SAVE_SECONDS = 300
"""The state is saved after every epoch, and this often within a long one."""


@dataclass
class Loop:
    """Trains one stage in `folder`, from its saved state if it has one. Only the first worker writes."""

    job: Job
    stepper: Stepper
    folder: Path
    workers: Workers
    loaders: int | None = None

    def run(self) -> None:
        state = State.restore(self.folder, self.stepper)
        self.workers.gather(None)  # all have read it before it can be replaced
        note(f"{self.name}: {self.job.total} steps" + (f", resuming after step {state.step}" if state.step else ""))
        if self.workers.leads:
            write_metrics(self.folder, state.log, afresh=True)
        try:
            with own_random_state():
                self._train(state)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            stage = self.job.stage
            mend = f"Take each batch in more passes: --set {self.name}.accumulate={2 * stage.accumulate}."
            if self.job.protocol and stage.batch <= stage.accumulate * self.workers.count:
                mend = f"A pass is one episode already, so make that smaller: --set {self.name}.queries=N."
            device = self.stepper.runtime.device
            raise FsbenchError(f"Stage {self.name} does not fit in the memory of {device}. {mend}") from error
        if self.workers.leads:
            if state.best:
                self.stepper.net.load_state_dict(state.best)
            self.job.save(self.stepper.net, self.folder)
            (self.folder / STATE).unlink()

    @property
    def name(self) -> str:
        return self.job.stage.name

    def _train(self, state: State) -> None:
        job, losses, saved = self.job, [], time.monotonic()
        with progress(self.name, job.total, state.step) as advance:
            for portions in self._portions(state.step):
                losses.append(self.stepper.step(portions, state.step / job.total))
                state.step += 1
                if math.isnan(losses[-1]):
                    raise self._diverged(state.step)
                ends_epoch = state.step % job.steps == 0 or state.step == job.total
                if ends_epoch or state.step % LOG_STEPS == 0:
                    if not torch.stack([each.isfinite().all() for each in self._weights().values()]).all():
                        raise self._diverged(state.step)
                    if self.workers.leads:
                        self._log(state, fmean(losses), ends_epoch)
                        if ends_epoch or time.monotonic() - saved > SAVE_SECONDS:
                            state.write(self.folder, self.stepper)
                            saved = time.monotonic()
                    self.workers.gather(None)  # NCCL would not wait as long as a validation can take
                    losses.clear()
                advance(1)

    def _weights(self) -> dict[str, torch.Tensor]:
        return self.stepper.net.state_dict()

    def _log(self, state: State, loss: float, ends_epoch: bool) -> None:
        job, stage = self.job, self.job.stage
        lr = self.stepper.optimizer.param_groups[0]["lr"]
        record: Metrics = {"step": state.step, "epoch": round(state.step / job.steps, 4), "loss": loss, "lr": lr}
        epoch = math.ceil(state.step / job.steps)
        if ends_epoch and job.validation and (epoch % stage.val_every == 0 or state.step == job.total):
            record["val_accuracy"] = accuracy = validate(stage, self.stepper, job.validation)
            note(f"{self.name}: epoch {epoch}, loss {loss:.3f}, validation accuracy {accuracy:.2f}%")
            if stage.keep == "best" and all(accuracy > each.get("val_accuracy", -1) for each in state.log):
                state.best = {name: each.to("cpu", copy=True) for name, each in self._weights().items()}
        if ends_epoch and stage.save_every and epoch % stage.save_every == 0:
            job.save(self.stepper.net, self.folder, f"epoch-{epoch}")
        state.log.append(record)
        write_metrics(self.folder, [record])

    def _diverged(self, step: int) -> FsbenchError:
        kept = "No state had been saved yet."
        if self.workers.leads and (good := State.restore(self.folder, self.stepper).step):
            self.job.save(self.stepper.net, self.folder, "last-good")
            kept = f"The last good state, after step {good}, is kept, and --stage {self.name}/last-good evaluates it."
        kept = self.workers.gather(kept)[0]  # a worker that left sooner would have torchrun stop the one that saves
        return FsbenchError(
            f"Stage {self.name} stopped at step {step}: its loss, gradients or weights are non-finite. {kept} "
            f"Try a lower --set {self.name}.lr (now {self.job.stage.lr:g}), or --precision fp32."
        )

    def _portions(self, first: int) -> Iterator[list[Portion]]:
        """Loaders are forked, since a method's file cannot be imported by name. That is safe only on Linux."""
        job, on_gpu = self.job, self.stepper.runtime.device.type == "cuda"
        batches = Batches(job.stage, job.data, job.protocol, self.stepper.pipeline, job.seed, self.workers)
        loaders = (own_cores() - 1 if on_gpu else 0) if self.loaders is None else self.loaders
        forks = sys.platform == "linux" and loaders > 0
        for item in DataLoader(
            _Carrying(batches),
            batch_size=None,
            sampler=range(first, job.total),
            num_workers=loaders if forks else 0,
            multiprocessing_context="fork" if forks else None,
            pin_memory=on_gpu,
        ):
            if isinstance(item, FsbenchError):
                raise item
            yield item


@dataclass
class _Carrying(Dataset[list[Portion] | FsbenchError]):
    """Hands a user's mistake back as an item. Raised in a loader, its message would become a traceback."""

    batches: Batches

    def __getitem__(self, step: int) -> list[Portion] | FsbenchError:
        try:
            return self.batches[step]
        except FsbenchError as error:
            return error
