import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import fsbench
from fsbench import FsbenchError
from fsbench.backbones import BACKBONES, save_checkpoint
from fsbench.backbones.architecture import from_timm


@pytest.mark.parametrize(("name", "size"), [("vit_small", 96), ("resnet18", 64)])
def test_named_weights_equal_timms(name, size):
    weights = fsbench.load_backbone(name, image_size=size)
    repo = BACKBONES[name].weights
    theirs = timm.create_model(
        repo.repo.removeprefix("timm/"), pretrained=True, num_classes=0, img_size=size if "vit" in name else None
    )
    torch.testing.assert_close(weights.backbone.net.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    assert (weights.info.source, weights.info.revision) == (f"hf://{repo.repo}", repo.revision)


def test_a_size_that_the_patches_do_not_divide_is_rounded():
    assert fsbench.load_backbone("dinov2_small", image_size=96, pretrained=False).pipeline.size == 98


def test_published_weights_load_strictly(tmp_path):
    state = timm.create_model("test_vit").state_dict()
    del state["norm.bias"]
    save_file(state, tmp_path / "model.safetensors")
    with pytest.raises(RuntimeError, match=r"norm\.bias"):
        from_timm("test_vit").build(160, file=tmp_path / "model.safetensors")


@pytest.fixture
def checkpoint(tmp_path):
    weights = fsbench.load_backbone("test_vit", "random", image_size=32, pipeline="ett")
    save_checkpoint(tmp_path / "mine", weights.config, weights.backbone.net.state_dict(), {})
    return tmp_path / "mine"


def test_a_checkpoint_brings_its_architecture_pipeline_and_size(checkpoint):
    weights = fsbench.load_backbone(checkpoint=checkpoint)
    assert (weights.config.architecture, weights.pipeline.name, weights.pipeline.size) == ("test_vit", "ett", 32)
    assert weights.info.source == "mine"
    assert fsbench.load_backbone(checkpoint=checkpoint, image_size=64).backbone(torch.zeros(1, 3, 64, 64)).shape == (
        1,
        64,
    )


def test_a_checkpoint_loads_strictly(checkpoint):
    state = load_file(checkpoint / "model.safetensors")
    state["backbone.stray"] = state.pop("backbone.norm.bias").clone()
    save_file({name: each.clone() for name, each in state.items()}, checkpoint / "model.safetensors")
    with pytest.raises(FsbenchError, match=r"1 missing \(such as norm.bias\), 1 unexpected \(such as stray\)"):
        fsbench.load_backbone(checkpoint=checkpoint)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_truncated_checkpoint_is_refused(checkpoint, name):
    (checkpoint / name).write_bytes((checkpoint / name).read_bytes()[:-20])
    with pytest.raises(FsbenchError, match="damaged"):
        fsbench.load_backbone(checkpoint=checkpoint)


def test_a_checkpoint_of_another_backbone_is_refused(checkpoint):
    with pytest.raises(FsbenchError, match="holds a test_vit, not a resnet18"):
        fsbench.load_backbone("resnet18", checkpoint)
