"""bf16 against fp32, paired on real episodes of CIFAR-FS's validation classes."""

from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import fsbench
from fsbench.backbones import Runtime
from fsbench.results.paired import paired_test
from tests.benchmarks.conftest import first_images

aten = torch.ops.aten
PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.convolution, aten.convolution_backward)


class RoundedProducts(TorchDispatchMode):
    """What bf16 hardware computes: bf16 factors, sums in fp32, a bf16 result. torch's own fallback is 10× slower."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket not in PRODUCTS or args[0].dtype != torch.bfloat16:
            return operation(*args, **kwargs or {})
        result = operation(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs or {})
        return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, result)


def differences(methods, **options):
    options["dataset"] = first_images(fsbench.load_dataset("cifar_fs", "val"), 100)
    exact = fsbench.run(methods, "vit_small", precision="fp32", **options)
    native = Runtime.choose().precision == "bf16"
    with nullcontext() if native else RoundedProducts():
        rounded = fsbench.run(methods, "vit_small", precision="bf16", **options)
    found = [paired_test(a.episode_accuracies, b.episode_accuracies) for a, b in zip(rounded, exact, strict=True)]
    for method, each in zip(methods, found, strict=True):
        print(f"\n{method}, {'native' if native else 'emulated'}: {each.difference:+.2f} ± {each.ci95:.2f} points")
    assert all(each.ties < each.episodes for each in found), "the two precisions computed the same"
    return found


def test_frozen_features(real_data):
    found = differences(["protonet", "lt_ncc", "baseline_pp"], image_size=96, episodes=600)
    assert all(abs(each.difference) <= 0.1 for each in found)


@pytest.mark.parametrize(("method", "episodes"), [("ett", 20), ("pmf", 50)])
def test_an_adapted_backbone(real_data, method, episodes):
    """Queries cost far less than episodes, and more of them narrow the interval too."""
    (found,) = differences([method], image_size=64, protocol="5w1s60q", episodes=episodes)
    assert abs(found.difference) + found.ci95 <= 0.75
