"""Kills, non-finite losses, and the ways of dividing a batch."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fsbench import FsbenchError
from fsbench.backbones.checkpoint import read_checkpoint
from fsbench.training.optimising import Stepper
from tests.helpers import command, write_method
from tests.training.conftest import QUICK


def at_step(monkeypatch, number, action):
    """Call `action(stepper)` before that step of the run, counting over its stages."""
    calls, step = iter(range(1, 1000)), Stepper.step

    def counted(stepper, *arguments):
        if next(calls) == number:
            action(stepper)
        return step(stepper, *arguments)

    monkeypatch.setattr(Stepper, "step", counted)


def interrupt(_):
    raise KeyboardInterrupt


def outcome(folder):
    files = [*Path(folder).rglob("model.safetensors"), *Path(folder).rglob("metrics.jsonl")]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def forget(monkeypatch):
    monkeypatch.setenv("FSBENCH_CACHE", "other-cache")


@pytest.mark.parametrize(
    ("method", "backbone", "step", "settings"),
    [
        ("sun_m", "lvvit", 8, {"all.drop_path": 0.5, "all.erasing": 0.5, "all.mixup": 1, "meta_baseline.batch": 1}),
        ("feat", "conv4", 8, {"feat.optimizer": "nesterov", "feat.accumulate": 2}),
        ("ett", "vit_tiny_84", 4, {"dino.hidden": 8, "dino.outputs": 8}),
    ],
)
def test_an_interrupted_run_resumes_exactly(train, monkeypatch, capsys, method, backbone, step, settings):
    train(method, backbone, out="whole", settings=settings)
    forget(monkeypatch)
    at_step(monkeypatch, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(method, backbone, settings=settings)
    with pytest.raises(FsbenchError, match="another run"):
        train(method, backbone, settings=settings, seed=1)
    train(method, backbone, settings=settings)
    assert "resuming after step 2" in capsys.readouterr().err
    assert outcome("run") == outcome("whole")


@pytest.fixture
def method():
    """On a network without batch statistics. It kills its process in the last of four steps while a file says so."""
    return write_method(
        "mortal",
        "return fsbench.nearest_centroid(support)",
        top="""
        import os, signal

        class Mortal(fsbench.EpisodicStage):
            def loss(self, net, batch):
                if batch.progress > 0.5 and os.path.exists("die"):
                    os.kill(os.getpid(), signal.SIGKILL)
                return super().loss(net, batch)
        """,
        body="def recipe(self, plan):\n    return [Mortal(name='mortal', method=self)]",
    )


def test_torchrun_resumes_a_killed_run_and_takes_the_steps_of_one_process(train, hues, method, monkeypatch):
    settings = {"backbone.stem": "patch", "all.optimizer": "sgd", "all.lr": 0.01, "all.batch": 3, "all.keep": "last"}
    arguments = ["train", "--method", method, "--backbone", "nest", "--dataset", str(hues), "--out", "run"]
    arguments += ["--preset", "small", "--protocol", "3w1s2q", "--precision", "fp32", "--device", "cpu"]
    arguments += [f"--set={key}={value}" for key, value in (QUICK | settings).items()]
    Path("die").touch()
    assert command(*arguments).returncode == -signal.SIGKILL
    Path("die").unlink()
    launcher = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launcher, "-m", "fsbench", *arguments],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("resuming after step 2") == 1

    forget(monkeypatch)
    train(method, "nest", out="alone", settings=settings | {"all.save_every": 1})
    train(method, "nest", out="in-passes", settings=settings | {"all.accumulate": 2}, loaders=1)
    alone = read_checkpoint("alone").backbone
    for other in ("run", "in-passes"):
        torch.testing.assert_close(read_checkpoint(other).backbone, alone, atol=1e-6, rtol=0)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(read_checkpoint("alone", "mortal/epoch-1").backbone, alone, atol=1e-4, rtol=0)


def test_a_non_finite_loss_stops_training_and_keeps_the_last_good_state(train, monkeypatch):
    settings = {"all.save_every": 1}
    train("protonet", out="whole", settings=settings)
    forget(monkeypatch)
    at_step(monkeypatch, 4, lambda stepper: stepper.weights[0].data.fill_(torch.nan))
    with pytest.raises(FsbenchError, match=r"stopped at step 4.*after step 2.*--set episodic\.lr"):
        train("protonet", settings=settings)
    assert not Path("run/config.json").exists()
    kept, good = read_checkpoint("run", "episodic/last-good"), read_checkpoint("whole", "episodic/epoch-1")
    torch.testing.assert_close(kept.backbone, good.backbone, atol=0, rtol=0)


def test_a_run_that_saved_nothing_leaves_its_folder_free(train):
    with pytest.raises(FsbenchError, match="non-finite"):
        train("protonet", settings={"all.lr": 1e30, "all.warmup": 0, "all.steps": 5})
    assert not list(Path("run").rglob("*.safetensors"))
    train("protonet")
