"""What `train` leaves behind, what it shares, and what it refuses."""

import json
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

import fsbench
from fsbench import FsbenchError
from fsbench.backbones.checkpoint import read_checkpoint
from fsbench.cli import app
from fsbench.data.store import Store
from tests.helpers import write_method
from tests.training.conftest import SPLITS


def weights(folder, stage=None):
    return fsbench.load_backbone(checkpoint=folder, stage=stage).info.hash


def metrics(folder, stage):
    return [json.loads(line) for line in Path(folder, "stages", stage, "metrics.jsonl").read_text().splitlines()]


def trained_stages(capsys):
    return [line.partition(":")[0] for line in capsys.readouterr().err.splitlines() if line.endswith(" steps")]


def test_the_sun_family_shares_its_stages_and_each_runs_only_on_its_own(train, evaluate, capsys):
    options = {"backbone": "nest", "settings": {"all.batch": 2, "all.steps": 1}}
    trained = {}
    for method in ("sun_m", "sun_f", "sun_d", "meta_baseline"):
        train(method, out=method, **options)
        trained[method] = trained_stages(capsys)
    assert trained == {
        "sun_m": ["teacher", "student", "meta_baseline"],
        "sun_f": ["feat"],
        "sun_d": ["deepemd"],
        "meta_baseline": ["meta_baseline"],
    }
    assert weights("sun_m", "teacher") == weights("meta_baseline", "supervised")
    assert read_checkpoint("meta_baseline", "supervised").config.stages == ["supervised"]
    for method in trained:
        (result,) = evaluate(method, checkpoint=method)
        assert (result.backbone, result.image_size, result.pipeline) == ("nest", 32, "sun")
        assert (result.weights.pretraining, result.weights.training.method) == ("base-classes", method)

    for method, checkpoint in [("sun_m", "meta_baseline"), ("sun_f", "sun_m"), ("sun_d", "sun_m"), ("sun_m", "sun_d")]:
        with pytest.raises(FsbenchError, match=f"fsbench train --method {method}"):
            evaluate(method, checkpoint=checkpoint)
    with pytest.raises(FsbenchError, match="lack its stage meta_baseline"):
        evaluate("sun_m", checkpoint="sun_m", stage="student")
    with pytest.raises(FsbenchError, match="do not fit"):
        evaluate("sun_f", checkpoint="sun_f", settings={"metric": "euclidean"})
    assert evaluate("protonet", checkpoint="sun_f", stage="teacher")[0].weights.training.stage == "teacher"


def test_sun_without_a_checkpoint_prints_the_train_command(evaluate):
    with pytest.raises(FsbenchError, match="fsbench train --method sun_m --backbone nest"):
        evaluate("sun_m", "nest", checkpoint="random", image_size=32, settings={"backbone.width": 0.125})


def test_the_command_line_trains_and_says_how_to_evaluate(hues):
    arguments = ["train", "--method", "feat", "--backbone", "conv4", "--dataset", str(hues), "--out", "my run"]
    arguments += ["--preset", "small", "--protocol", "3w1s2q", "--max-steps", "2", "--set", "metric=euclidean"]
    result = CliRunner().invoke(app, [*arguments, "--set", "all.val_episodes=2"], catch_exceptions=False)
    assert "fsbench run --method feat --checkpoint 'my run'" in result.stderr
    assert result.stderr.endswith("--set metric=euclidean\n")
    assert [record["step"] for record in metrics("my run", "feat")] == [2]
    training = read_checkpoint("my run").config.training
    assert (training.preset, training.modified) == ("small", True)


def test_metrics_snapshots_and_the_best_epoch(train, evaluate, monkeypatch):
    accuracies = iter([40.0, 60.0, 50.0])
    monkeypatch.setattr("fsbench.training.loop.validate", lambda *_: next(accuracies))
    train("protonet", settings={"episodic.epochs": 3, "episodic.save_every": 1})
    assert weights("run") == weights("run", "episodic/epoch-2") != weights("run", "episodic/epoch-3")
    assert (
        evaluate("protonet", checkpoint="run", stage="episodic/epoch-1")[0].weights.training.stage == "episodic/epoch-1"
    )

    records = metrics("run", "episodic")
    assert [(each["step"], each["epoch"], each["val_accuracy"]) for each in records] == [
        (2, 1, 40),
        (4, 2, 60),
        (6, 3, 50),
    ]
    events = EventAccumulator("run/stages/episodic").Reload()
    assert [(each.step, each.value) for each in events.Scalars("loss")] == [
        (each["step"], pytest.approx(each["loss"])) for each in records
    ]
    train("protonet", out="again", settings={"episodic.epochs": 3, "episodic.save_every": 1})
    assert weights("again", "episodic/epoch-1") == weights("run", "episodic/epoch-1")


def test_training_opens_no_test_image(train, hues, monkeypatch):
    shutil.copytree(hues, "copy")
    for file in Path("copy/test").rglob("*.png"):
        file.write_text("opening this would fail")
    opened, image = set(), Store.image
    monkeypatch.setattr(Store, "image", lambda store, row: opened.add(store.paths) or image(store, row))
    train(dataset="copy")
    assert {Path(os.fsdecode(path)).parts[-3] for paths in opened for path in paths.split(b"\0")[:-1]} == {
        "train",
        "val",
    }


def test_training_classes_are_refused_unless_asked_for_and_then_marked(train, evaluate):
    train()
    classes = sorted(f"hue{number}" for number in SPLITS["train"])
    assert read_checkpoint("run").config.training_classes == classes
    with pytest.raises(FsbenchError, match="--allow-seen-classes"):
        evaluate("meta_baseline", checkpoint="run", split="train")
    (result,) = evaluate("meta_baseline", checkpoint="run", split="train", allow_seen_classes=True)
    assert result.data.seen_classes == classes


@pytest.mark.parametrize(("split", "message"), [("test", "among its test classes"), ("val", "classes of its own")])
def test_splits_that_share_classes_are_refused(train, hues, split, message):
    shutil.copytree(hues, "copy")
    shutil.copytree("copy/train/hue0", f"copy/{split}/hue0")
    with pytest.raises(FsbenchError, match=message):
        train(dataset="copy")
    assert not Path("run").exists()


def test_small_classes_are_left_out_and_validation_is_optional(train, hues, capsys):
    shutil.copytree(hues, "copy", ignore=shutil.ignore_patterns("val"))
    for file in sorted(Path("copy/train/hue0").iterdir())[2:]:
        file.unlink()
    with pytest.raises(FsbenchError, match=r"all\.val_episodes=0"):
        train("protonet", dataset="copy")
    train(
        "protonet", dataset="copy", protocol="20w1s30q", settings={"all.val_episodes": 0, "all.batch": 1}, max_steps=1
    )
    assert "Using 8w1s1q" in capsys.readouterr().err
    train("protonet", dataset="copy", out="other", settings={"all.val_episodes": 0})
    assert "leaving out" in capsys.readouterr().err
    assert "hue0" not in read_checkpoint("other").config.training_classes


def test_variable_episodes_train(train):
    train("pmf", protocol="meta-dataset", max_steps=1, settings={"all.batch": 2})
    assert read_checkpoint("run").config.stages == ["meta_train"]


def test_a_folder_is_never_overwritten(train, capsys):
    train()
    before = {file: file.read_bytes() for file in Path("run").rglob("*") if file.is_file()}
    others = [{"seed": 1}, {"settings": {"meta_baseline.lr": 0.5}}, {"method": "feat"}, {"stage": "supervised"}]
    for other, difference in zip(others, ["seed", "meta_baseline's lr", "its stages", "its stages"], strict=True):
        with pytest.raises(FsbenchError, match=f"holds another run, which differs in .*{difference}"):
            train(**other)
    with FileLock("run/.lock"), pytest.raises(FsbenchError, match="Another process"):
        train()
    capsys.readouterr()
    train()
    assert trained_stages(capsys) == []
    assert {file: file.read_bytes() for file in before} == before

    Path("notes").mkdir()
    Path("notes/README.md").write_text("mine")
    with pytest.raises(FsbenchError, match="not empty"):
        train(out="notes")


def test_a_stage_is_reused_only_if_nothing_that_decides_it_differs(train, capsys):
    train()
    both = ["supervised", "meta_baseline"]
    changes = [
        ({"protocol": "3w2s2q"}, ["meta_baseline"]),
        ({"settings": {"supervised.lr": 0.1}}, both),
        ({"seed": 1}, both),
        ({"precision": "bf16", "stage": "supervised"}, ["supervised"]),
        ({"settings": {"backbone.width": 0.25}, "stage": "supervised"}, ["supervised"]),
        ({"init": "run", "stage": "supervised"}, ["supervised"]),
    ]
    for number, (change, expected) in enumerate(changes):
        capsys.readouterr()
        train(out=f"run{number}", **change)
        assert trained_stages(capsys) == expected
    recipes = [read_checkpoint(each).config.training.recipe for each in ("run", "run2", "run1")]
    assert recipes[0] == recipes[1] != recipes[2]
    assert weights("run") != weights("run2")


def test_a_damaged_cache_entry_is_trained_again(train):
    train("protonet")
    (file,) = Path(os.environ["FSBENCH_CACHE"]).glob("stages/*/model.safetensors")
    file.write_bytes(file.read_bytes()[:-4] + b"\0\0\0\1")
    assert weights(train("protonet", out="again")) == weights("run")


def test_init_is_used_and_recorded(train):
    train("protonet", out="first")
    train("baseline_pp", None, init="first", settings={"all.lr": 1e-12})
    first, second = read_checkpoint("first"), read_checkpoint("run")
    torch.testing.assert_close(second.backbone["blocks.0.0.weight"], first.backbone["blocks.0.0.weight"])
    assert (first.config.training.init, second.config.training.init) == ("random", "first")
    assert second.config.stages == ["episodic", "baseline_pp"]
    assert second.config.recipe["init"]["hash"] == weights("first")


def test_a_contributors_learned_part_goes_through_train_and_run(train, evaluate, capsys):
    def write(start):
        return write_method(
            "mine",
            "return fsbench.nearest_centroid(support, model.gain.mul)",
            body=f"""
            def build(self, backbone):
                model = torch.nn.Sequential(backbone)
                model.gain = torch.nn.Parameter(torch.full([backbone.dim], {start}))
                return model

            def recipe(self, plan):
                return [fsbench.EpisodicStage(name="gains", method=self, freeze_backbone=True)]
            """,
        )

    train(write(1.0))
    assert (read_checkpoint("run").parts["gain"] != 1).any()
    untrained = fsbench.load_backbone("conv4", "random", image_size=32, options={"width": 0.125})
    torch.testing.assert_close(read_checkpoint("run").backbone, dict(untrained.backbone.net.state_dict()))
    assert evaluate("mine.py", checkpoint="run")[0].weights.training.method == "mine"
    with pytest.raises(FsbenchError, match="fsbench train"):
        evaluate("mine.py", "conv4", checkpoint="random", image_size=32)
    assert weights(train(write(2.0), out="edited")) != weights("run")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lt_ncc"}, "no training recipe"),
        ({"preset": "tiny"}, "Unknown preset"),
        ({"stage": "student"}, "Choose from: meta_baseline, supervised"),
        ({"settings": {"teacher.lr": 1}}, "Unknown stage of meta_baseline 'teacher'"),
        ({"settings": {"lr": 1}}, r"STAGE\.lr"),
        ({"settings": {"all.epoch": 1}}, "Did you mean 'epochs'"),
        ({"settings": {"meta_baseline.start": "none"}}, "Unknown setting of stage meta_baseline"),
        ({"settings": {"supervised.lr": "-1"}}, "greater than 0"),
        ({"settings": {"backbone.width": "wide"}}, r"backbone\.width cannot be 'wide'"),
        ({"init": "pretrained"}, "no published weights"),
        ({"init": "nowhere"}, "not a checkpoint"),
        ({"method": "ett"}, "needs a plain vision transformer"),
        ({"method": "cnn_branch"}, "conv_branch"),
        ({"method": "sun_m"}, "as wide as a token"),
        ({"method": "sun_m", "backbone": "nest", "settings": {"student.background": 4}}, "backbone's 4 tokens"),
        ({"method": "ett", "backbone": "lvvit"}, "plain patch embedding"),
        ({"method": "baseline_pp", "settings": {"lr": 1}}, r"STAGE\.lr"),
        ({"settings": {"backbone.drop_path": 0.1}}, r"STAGE\.drop_path"),
        ({"backbone": None}, "Name the network"),
        ({"protocol": "2w20s"}, "fewer shots"),
    ],
)
def test_a_mistake_is_named_before_any_training(train, capsys, options, message):
    with pytest.raises(FsbenchError, match=message):
        train(**options)
    assert trained_stages(capsys) == []


def test_weights_from_another_data_sets_base_classes_are_declared_so(train, hues):
    Path("other").symlink_to(hues)
    first = train("protonet", out="first")
    same, other = (train("protonet", init=first, dataset=data, out=f"on-{data.name}") for data in (hues, Path("other")))
    assert read_checkpoint(str(same)).config.pretraining == "base-classes"
    assert read_checkpoint(str(other)).config.pretraining == "base classes of hues"


def test_a_loaders_message_arrives_without_a_traceback(train, monkeypatch):
    def changed(store, row):
        raise FsbenchError("The image has changed.")

    monkeypatch.setattr(Store, "image", changed)
    with pytest.raises(FsbenchError, match=r"^The image has changed\.$"):
        train(loaders=1)


def test_loaders_work_where_python_would_not_fork_them(train, monkeypatch):
    """As from Python 3.14 on. Neither a sampler nor a method's file survives pickling."""
    monkeypatch.setattr(
        multiprocessing.context._default_context, "_actual_context", multiprocessing.get_context("spawn")
    )
    recipe = "def recipe(self, plan):\n    return [fsbench.EpisodicStage(name='episodes', method=self)]"
    file = write_method("mine", "return fsbench.nearest_centroid(support)", body=recipe)
    assert len(metrics(train(file, loaders=1), "episodes")) == 2
