"""How far precision alone moves an episode's accuracy. The tolerances of `verify --replay` rest on these figures."""

from statistics import fmean, stdev

import numpy as np
import pytest

import fsbench
from fsbench.reports.leaderboard.replay import disagreement
from tests.benchmarks.conftest import first_images


@pytest.mark.parametrize(
    ("method", "backbone", "size", "episodes"),
    [("protonet", "vit_small", 96, 600), ("protonet", "resnet18", 96, 600), ("ett", "vit_small", 64, 24)],
)
def test_another_precision_passes_and_two_more_points_do_not(real_data, method, backbone, size, episodes):
    data = first_images(fsbench.load_dataset("cifar_fs", "val"), 40)
    fp32, bf16 = (
        fsbench.run(method, backbone, dataset=data, protocol="5w1s", episodes=episodes, image_size=size, precision=each)
        for each in ("fp32", "bf16")
    )
    gaps = np.subtract(bf16[0].episode_accuracies, fp32[0].episode_accuracies)
    random = np.random.RandomState(0)
    draws = [random.choice(gaps, 20) for _ in range(10_000)]
    refused, caught = (fmean(bool(disagreement(each + added)) for each in draws) for added in (0, 2))
    print(
        f"\n{method} on {backbone}: mean {gaps.mean():+.2f}, sd {stdev(gaps):.2f}, largest {abs(gaps).max():.1f}; "
        f"replays of 20 refuse {refused:.2%} of honest results and {caught:.2%} of those 2 points too high"
    )
    assert not disagreement(gaps)
    assert refused < 0.01 < 0.99 < caught
