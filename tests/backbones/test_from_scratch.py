"""The backbones that are trained from scratch."""

import pytest
import torch
from timm.layers import DropPath
from torch.nn import functional as F

import fsbench
from fsbench.backbones.conv_branch import WithConvBranch
from fsbench.backbones.convnets import ResidualBlock
from fsbench_baselines.bml import Binocular
from tests.helpers import noise

TRANSFORMERS = ["nest", "visformer", "swin", "lvvit"]


def narrow(name, size=32, **options):
    return fsbench.load_backbone(name, "random", image_size=size, options={"width": "0.125"} | options).backbone.eval()


@pytest.mark.parametrize(
    ("name", "options", "parameters", "dim", "shape"),
    [
        ("lvvit", {}, 12_597_312, 384, (384, 5, 5)),
        ("swin", {}, 12_591_632, 576, (576, 5, 5)),
        ("nest", {}, 12_795_456, 512, (512, 5, 5)),
        ("nest", {"stem": "patch"}, 12_574_464, 512, (512, 5, 5)),
        ("visformer", {}, 12_531_392, 512, (512, 5, 5)),
        ("resnet12", {}, 12_424_320, 640, (640, 5, 5)),
        ("resnet12", {"narrow": "true"}, 7_996_800, 512, (512, 5, 5)),
        ("conv4", {}, 113_088, 1600, (64, 5, 5)),
        ("vit_tiny_84", {}, 5_395_392, 192, (192, 10, 10)),
    ],
)
def test_sizes_are_the_published_ones(name, options, parameters, dim, shape):
    backbone = fsbench.load_backbone(name, "random", options=options).backbone.eval()
    assert sum(each.numel() for each in backbone.parameters()) == parameters
    with torch.no_grad():
        features, grid = backbone.features_and_map(noise(1, 3, backbone.image_size, backbone.image_size))
    assert (features.shape[1], backbone.dim, grid.shape[1:], backbone.channels) == (dim, dim, shape, shape[0])


@pytest.mark.parametrize(
    ("method", "name"),
    [("sun_m", "nest"), ("sun_f", "visformer"), ("bml", "swin"), ("cnn_branch", "lvvit"), ("drloc", "resnet12")],
)
def test_the_audit_needs_no_weights(method, name):
    audit = fsbench.audit(method, name, image_size=32, settings={"backbone.width": "0.125"})
    assert audit.backbone_params >= sum(each.numel() for each in narrow(name).parameters())
    assert audit.query_macs > 0


def test_the_stem_activates_and_then_pools():
    stem, x = ResidualBlock(3, 4, 8, stride=2).eval(), noise(2, 3, 16, 16)
    main = F.leaky_relu(stem.bn2(stem.conv2(F.leaky_relu(stem.bn1(stem.conv1(x)), 0.1))), 0.1)
    expected = F.max_pool2d(F.leaky_relu(stem.bn3(stem.conv3(main)) + stem.downsample(x), 0.1), 2)
    assert torch.equal(stem(x), expected)


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_other_sizes_stems_and_drop_path(name):
    backbone = narrow(name, 44, stem="patch", drop_path="0.5")
    assert backbone.feature_map(noise(2, 3, backbone.image_size, backbone.image_size)).shape[2:] == (3, 3)
    assert backbone.image_size == 48
    assert [each.drop_prob for each in backbone.modules() if isinstance(each, DropPath)][-1] == 0.5


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_a_conv_branch_adds_to_its_layer(name):
    plain, branched, images = narrow(name), narrow(name, conv_branch="true"), noise(2, 3, 32, 32)
    branches = [each.branch for each in branched.modules() if isinstance(each, WithConvBranch)]
    assert len(branches) == {"nest": 6, "visformer": 9, "swin": 7, "lvvit": 8}[name]
    assert not torch.allclose(branched(images), plain(images))
    for branch in branches:
        for weight in branch[-1].parameters():
            weight.data.zero_()
    torch.testing.assert_close(branched(images), plain(images))


@pytest.mark.parametrize("name", [*TRANSFORMERS, "conv4"])
def test_bml_duplicates_just_the_last_stage(name):
    backbone, images = narrow(name), noise(3, 3, 32, 32)
    model, expected = Binocular(backbone), backbone.feature_map(images)
    torch.testing.assert_close(model(images), torch.stack([expected, expected], 1))
    for weight in model.local.parameters():
        weight.data.add_(noise(*weight.shape))
    torch.testing.assert_close(model(images)[:, 0], expected)
    assert not torch.allclose(model(images)[:, 1], expected)
