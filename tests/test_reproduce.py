"""Published numbers at full size: `tox -e reproduce`."""

import os

import pytest

import fsbench

DATA = os.environ.get("FSBENCH_DATA")


@pytest.mark.reproduce
@pytest.mark.parametrize(("pipeline", "expected"), [("pmf-cifar", [59.1, 79.8]), ("standard", [80.1, 93.3])])
def test_frozen_dino_on_cifar_fs(pipeline, expected):
    """The first pair is Table 2 of P>M>F (Hu et al., CVPR 2022)."""
    results = fsbench.run(
        "protonet",
        "vit_small",
        dataset="cifar_fs",
        protocol=["5w1s", "5w5s"],
        episodes=10_000,
        pipeline=pipeline,
        data_dir=DATA,
    )
    print(*(f"{pipeline} {each.protocol}: {each.accuracy:.2f} ± {each.ci95:.2f}" for each in results), sep="\n")
    assert [each.accuracy for each in results] == pytest.approx(expected, abs=0.7)
