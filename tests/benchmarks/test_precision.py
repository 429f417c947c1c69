"""The default precision against fp32, paired on real episodes."""

import pytest

import fsbench
from fsbench.backbones import Runtime
from fsbench.results import mean_interval

pytestmark = pytest.mark.skipif(Runtime.choose().precision == "fp32", reason="the default precision here is fp32")


def difference(method, **options):
    default, fp32 = (
        fsbench.run(method, "vit_small", dataset="cifar_fs", split="val", precision=each, **options)[0]
        for each in ("auto", "fp32")
    )
    mean, width = mean_interval(
        [a - b for a, b in zip(default.episode_accuracies, fp32.episode_accuracies, strict=True)]
    )
    print(f"\n{method}: {default.precision} minus fp32 is {mean:+.2f} ± {width:.2f} points")
    return mean, width


@pytest.mark.parametrize("method", ["protonet", "lt_ncc", "baseline_pp"])
def test_frozen_features(real_data, method):
    assert abs(difference(method, image_size=96, episodes=2000)[0]) <= 0.1


@pytest.mark.parametrize("method", ["ett", "pmf"])
def test_an_adapted_backbone(real_data, method):
    mean, width = difference(method, image_size=64, protocol="5w1s", episodes=30)
    assert abs(mean) + width <= 0.75
