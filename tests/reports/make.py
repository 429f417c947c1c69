"""Made-up results that keep the leaderboard's rules, and the command line in this process."""

import numpy as np
from typer.testing import CliRunner

from fsbench.cli import app
from fsbench.data import DATASETS, benchmarks
from fsbench.results import Result, mean_interval
from fsbench.storage import digest

HOSTILE = ["<script>alert(1)</script>", "=1+1", "a|b", "50%_x", r"[\input{x}] $a^b$ #&~ *b* `c` --", "_under_"]


def result(method="protonet", mean=70, *, episodes=600, scores=None, dataset="cifar_fs", protocol="5w1s", **changes):
    """`changes` set fields of the record. A dictionary is merged into the field's usual one."""
    if scores is None:
        difficulty = np.random.RandomState(0).randint(-8, 9, episodes)
        noise = np.random.RandomState(int(digest(method, mean)[:8], 16)).randint(-2, 3, episodes)
        scores = (np.clip(round(mean * 0.75) + difficulty + noise, 0, 75) / 0.75).round(4).tolist()
    accuracy, ci95 = mean_interval(scores)
    counts = DATASETS[dataset].counts["test"]
    pins = (each.pinned_hash(dataset, protocol, len(scores)) for each in benchmarks().values())
    fields = {
        "key": digest(method, scores, dataset, protocol, changes),
        "method": method,
        "label": method,
        "method_version": 1,
        "method_hash": "c0de",
        "transductive": False,
        "settings": {},
        "backbone": "vit_small",
        "weights": {"source": "hf://timm/vit_small_patch16_224.dino", "hash": "1234", "pretraining": "imagenet-1k"},
        "pipeline": "standard",
        "pipeline_version": 1,
        "image_size": 224,
        "precision": "fp32",
        "dataset": dataset,
        "split": "test",
        "data": {
            "fingerprint": DATASETS[dataset].fingerprint("test", "complete") or "f00d",
            "status": "complete",
            "classes": len(counts),
            "images": sum(counts.values()),
            "reuse": 4.0,
        },
        "protocol": protocol,
        "episodes": len(scores),
        "seed": 0,
        "method_seed": 0,
        "episode_hash": next(filter(None, pins), digest(dataset, protocol, len(scores))),
        "accuracy": accuracy,
        "ci95": ci95,
        "audit": {
            "backbone_params": 21_000_000,
            "trainable_params": 0,
            "backbone_macs": 4 * 10**9,
            "adapt_macs": 100 * 10**9,
            "query_macs": 4 * 10**9,
        },
        "seconds": 60.0,
        "peak_memory_mb": 100,
        "hardware": "a CPU",
        "versions": {},
        "episode_accuracies": scores,
    }
    for name, value in changes.items():
        fields[name] = fields.get(name, {}) | value if isinstance(value, dict) else value
    return Result.model_validate(fields)


def trained(seed=0, **changes):
    """The `weights` of a checkpoint."""
    training = {"method": "sun_m", "stage": "tune", "dataset": "cifar_fs", "preset": "paper", "recipe": "aaaa"}
    training |= {"seed": seed, **changes}
    return {"source": f"run{seed}", "hash": digest(training), "pretraining": "base-classes", "training": training}


def rescored(original, scores):
    """A forgery whose mean and interval agree with its scores."""
    accuracy, ci95 = mean_interval(scores)
    return original.model_copy(update={"episode_accuracies": scores, "accuracy": accuracy, "ci95": ci95})


def cli(*words, code=0):
    outcome = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return outcome.stdout
