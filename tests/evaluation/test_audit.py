import pytest
import torch

import fsbench
from fsbench.backbones import Runtime
from fsbench.evaluation import audit
from fsbench.nn import fitting
from fsbench.nn.counting import counting
from tests.helpers import TINY, run_tiny, write_method


def cost(method, backbone="test_vit", size=32, **settings):
    weights = fsbench.load_backbone(backbone, image_size=size, pretrained=False)
    return audit.count_cost(type(fsbench.find_method(method))(**settings), weights)


@pytest.mark.parametrize(
    ("backbone", "size", "parameters", "gmacs"),
    [("vit_small", 224, 21_665_664, 4.60), ("resnet18", 224, 11_176_512, 1.81), ("resnet34", 224, 21_284_672, 3.66)],
)
def test_backbones_cost_what_is_published(backbone, size, parameters, gmacs):
    found = cost("protonet", backbone, size)
    assert (found.backbone_params, round(found.backbone_macs / 1e9, 2)) == (parameters, gmacs)
    width = 384 if "vit" in backbone else 512
    assert found.query_macs == found.backbone_macs + 5 * width
    assert (found.trainable_params, found.adapt_macs) == (0, 25 * found.backbone_macs + 5 * 25 * width)


def test_ett_trains_what_its_paper_says():
    found = cost("ett", "vit_small", 224)
    assert found.trainable_params == 2_035_840
    assert 2 * 40 < found.adapt_macs / (25 * found.backbone_macs) < 2.2 * 40


@pytest.mark.parametrize("name", ["ett", "pmf", "baseline_pp"])
def test_shortcuts_count_what_a_full_real_run_does(name, monkeypatch):
    settings = {"passes" if name == "baseline_pp" else "steps": 3}
    quick = cost(name, **settings)
    monkeypatch.setattr(fitting, "repeat", range)
    weights = fsbench.load_backbone("test_vit", image_size=32, pretrained=False)
    assert audit._count_on(torch.device("cpu"), type(fsbench.find_method(name))(**settings), weights) == quick


def test_counts_depend_on_neither_precision_nor_cache(tmp_path, monkeypatch):
    found = []
    for precision in ("fp32", "bf16"):
        monkeypatch.setenv("FSBENCH_CACHE", str(tmp_path / precision))
        found += [run_tiny(precision=precision)[0].audit for _ in range(2)]
    measured = fsbench.audit("protonet", **TINY)
    assert all(each.model_dump().items() <= measured.model_dump().items() for each in found)
    assert measured.episode_seconds > 0
    assert measured.peak_memory_mb > 0
    assert measured.precision == Runtime.choose().precision


def test_a_contributors_own_loop_is_counted():
    adapt = """
        features = model(support.inputs)
        head = torch.nn.Linear(64, support.ways, bias=False).to(support.device)
        optimizer = torch.optim.SGD(head.parameters(), 0.1)
        for _ in range(7):
            loss = fsbench.episode_loss(head(features), support.labels)
            loss.backward()
            optimizer.step()
            assert loss.item() < 1e9
        return lambda queries: head(model(queries))
    """
    found = cost(write_method("mine", adapt, kind="ImageMethod"))
    assert found.trainable_params == 5 * 64
    assert found.adapt_macs == 25 * found.backbone_macs + 7 * 2 * 25 * 64 * 5


def test_unseen_work_is_named():
    assert cost("deepemd", passes=1).uncounted == ["exact transport solver"]
    adapt = "torch.linalg.svd(support.inputs), support.inputs.numpy()\nreturn fsbench.nearest_centroid(support)"
    assert cost(write_method("mine", adapt)).uncounted == ["torch.linalg.svd", "work outside torch"]


def test_a_grouped_convolution_costs_the_same_in_each_direction():
    conv, images = torch.nn.Conv2d(64, 64, 3, padding=1, groups=64), torch.ones(2, 64, 8, 8, requires_grad=True)
    with counting() as count:
        conv(images).sum().backward()
    assert count.macs == 3 * (2 * 64 * 8 * 8 * 9)


@pytest.mark.parametrize("rows", [10, 75])
def test_distances_count(rows):
    with counting() as count:
        torch.cdist(torch.ones(rows, 16), torch.ones(5, 16))
    assert count.macs == rows * 5 * 16


@pytest.mark.parametrize(
    "update", ["torch.autograd.grad(loss(), w)", "torch.optim.LBFGS([w]).step(lambda: loss().backward() or loss())"]
)
def test_other_ways_to_train_are_seen(update):
    adapt = f"""
        w = torch.zeros(64, support.ways, requires_grad=True)
        loss = lambda: fsbench.episode_loss(support.inputs @ w, support.labels)
        {update}
        return lambda queries: queries @ w
    """
    assert cost(write_method("mine", adapt)).trainable_params == 64 * 5
