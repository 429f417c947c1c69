import argparse
from pathlib import Path

import pytest
import timm
import torch
from torch.nn import functional as F

import fsbench
from fsbench import FsbenchError, hub
from tests.helpers import run_tiny


def state(prefix="", name="test_vit", **options):
    return {
        prefix + key: each for key, each in timm.create_model(name, **{"num_classes": 0} | options).state_dict().items()
    }


def imported(content, backbone="test_vit", **options):
    torch.save(content, "theirs.pth")
    fsbench.import_checkpoint("theirs.pth", backbone, "imported", **options)
    return fsbench.load_backbone(checkpoint="imported")


def test_a_plain_state_dict_keeps_its_weights_and_what_is_declared():
    theirs = state(num_classes=10)
    weights = imported(theirs, pretraining="imagenet-1k", pipeline="pmf")
    ours = weights.backbone.net.state_dict()
    torch.testing.assert_close(ours, {key: each for key, each in theirs.items() if not key.startswith("head.")})
    assert (weights.info.pretraining, weights.pipeline.name) == ("imagenet-1k", "pmf")


@pytest.mark.parametrize(("entry", "prefix"), [("student", "module.backbone."), ("teacher", "backbone.")])
def test_dino_files_need_a_choice(entry, prefix):
    content = {
        "student": state("module.backbone.") | {"module.head.mlp.0.weight": torch.ones(2, 2)},
        "teacher": state("backbone.") | {"head.mlp.0.weight": torch.ones(2, 2)},
        "dino_loss": {"center": torch.zeros(1, 4)},
        "args": argparse.Namespace(arch="vit"),
    }
    with pytest.raises(FsbenchError, match="several sets of weights: student, teacher"):
        imported(content)
    assert torch.equal(imported(content, entry=entry).backbone.net.pos_embed, content[entry][prefix + "pos_embed"])


def test_pmf_files_run_from_the_hub_with_their_scale_and_resampling(monkeypatch):
    model = state("backbone.") | {"scale_cls": torch.tensor([12.5]), "bias": torch.zeros(1)}
    torch.save({"model": model, "optimizer": {"state": {}}, "args": argparse.Namespace(image_size=64)}, "best.pth")
    asked = []
    monkeypatch.setattr(hub, "download", lambda file: asked.append(file) or (Path("best.pth"), "c0ffee"))
    address = "hf://someone/released/run_1/best.pth"

    weights = fsbench.load_backbone("test_vit", address)
    assert asked == [hub.HubPath("someone/released", None, "run_1/best.pth")]
    grid = model["backbone.pos_embed"][:, 1:].reshape(1, 10, 10, 64).permute(0, 3, 1, 2)
    expected = F.interpolate(grid, scale_factor=4.1 / 10, mode="bicubic").permute(0, 2, 3, 1).reshape(1, 16, 64)
    torch.testing.assert_close(weights.backbone.net.pos_embed[:, 1:], expected)
    assert weights.parts["scale"] == 12.5

    (result,) = run_tiny("pmf", checkpoint=address, settings={"steps": 1}, episodes=1)
    assert (result.label, result.weights.source, result.weights.revision) == ("pmf", address, "c0ffee")


def test_sun_files_are_renamed_to_timms_names():
    ours = fsbench.load_backbone("visformer", "random").backbone.net.state_dict()
    theirs = {"encoder." + key.replace("norm1.", "norm1.bn."): each for key, each in ours.items()}
    weights = imported({"model": "meta-baseline", "model_sd": theirs | {"temp": torch.tensor(9.0)}}, "visformer")
    torch.testing.assert_close(weights.backbone.net.state_dict(), ours)
    assert len(ours) == 148
    assert run_tiny("sun_m", backbone=None, checkpoint="imported", image_size=None, episodes=1)[0].label == "sun_m"


def test_the_wrong_backbone_is_refused_and_nothing_is_written():
    with pytest.raises(FsbenchError, match="do not fit test_resnet"):
        imported(state(), "test_resnet")
    assert not Path("imported").exists()


def test_a_checkpoint_is_never_overwritten():
    imported(state())
    with pytest.raises(FsbenchError, match="already holds a checkpoint"):
        imported(state())


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_code_in_a_pickle_does_not_run():
    with pytest.raises(FsbenchError, match="could run code"):
        imported({"model": state(), "extra": Payload()})
    assert not Path("ran").exists()


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"version https://git-lfs", b"PK\x03\x04 cut"])
def test_other_files_are_named(content):
    Path("theirs.pth").write_bytes(content)
    with pytest.raises(FsbenchError, match=r"theirs\.pth"):
        fsbench.import_checkpoint("theirs.pth", "test_vit", "imported")
