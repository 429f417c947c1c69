"""Every recipe learns: on validation classes, its network beats the same one trained at a negligible rate."""

import json

import pytest

import fsbench
from fsbench.method import Plan, registered_methods

CASES = [
    ("meta_baseline", "conv4", "supervised"),
    ("meta_baseline", "conv4", "meta_baseline"),
    ("feat", "conv4", "feat"),
    ("deepemd", "resnet12", "deepemd"),
    ("baseline_pp", "conv4", "baseline_pp"),
    ("protonet", "conv4", "episodic"),
    ("pmf", "conv4", "meta_train"),
    ("bml", "resnet12", "bml"),
    ("drloc", "resnet12", "drloc"),
    ("cnn_branch", "lvvit", "cnn_branch"),
    ("cnn_distill", "conv4", "distill"),
    ("sun_m", "resnet12", "student"),
    ("ett", "vit_tiny_84", "dino"),
]
DINO = {"epochs": 10, "steps": 15, "batch": 24, "lr": 1e-4, "warmup": 1, "momentum": 0.9, "val_every": 10}
DINO |= {"local_crops": 0, "hidden": 64, "outputs": 128}
EXTRA = {
    "deepemd": {"deepemd.queries": 1},
    "baseline_pp": {"baseline_pp.steps": 200},
    "bml": {"bml.ways": 5, "bml.shots": 1, "bml.queries": 2},
    "drloc": {"drloc.hidden": 16},
    "ett": {f"dino.{key}": value for key, value in DINO.items()},
}
STEPS = 40


@pytest.mark.parametrize(("method", "backbone", "stage"), CASES)
def test_a_stage_learns(train, monkeypatch, method, backbone, stage):
    """Earlier stages take one step, so all the gain is this one's."""
    if stage == "dino":  # it learns to ignore what its views change, and here colour is the class
        for name in ("colour_jitter", "distort"):
            monkeypatch.setattr(fsbench, name, lambda image, *_, **__: image)

    def of_stage(**values):
        return {f"{stage}.{key}": value for key, value in values.items()}

    def metrics(out, **changes):
        episodic = stage in ("meta_baseline", "feat", "deepemd", "episodic", "meta_train", "bml")
        settings = {"all.epochs": 1, "all.steps": 1, "all.val_episodes": 0, "all.warmup": 0.1}
        settings |= of_stage(steps=STEPS, batch=1 if episodic else 16, lr=0.01, val_episodes=20)
        settings |= EXTRA.get(method, {}) | of_stage(**changes)
        folder = train(method, backbone, stage=stage, out=out, protocol="5w1s3q", settings=settings)
        return [json.loads(line) for line in (folder / "stages" / stage / "metrics.jsonl").read_text().splitlines()]

    trained, idle = metrics("trained"), metrics("idle", lr=1e-12, epochs=1, steps=20)
    assert trained[-1]["val_accuracy"] > idle[-1]["val_accuracy"] + 20
    assert trained[-1]["loss"] < idle[-1]["loss"]


def test_every_kind_of_stage_is_among_the_cases():
    methods, plan = registered_methods(), Plan("nest", "cifar_fs")
    tried = [each for method, _, stage in CASES for each in methods[method].recipe(plan) if each.name == stage]
    assert {type(each) for method in methods.values() for each in method.recipe(plan)} == set(map(type, tried))
