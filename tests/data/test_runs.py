"""Whole runs on each form of data."""

import random

import pytest
import torch

import fsbench
from tests.data import make


def run(dataset, protocol, backbone=None, **options):
    torch.manual_seed(0)
    backbone = backbone or torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, stride=2), torch.nn.Flatten())
    options = {"episodes": 3, "image_size": 16, "precision": "fp32"} | options
    (result,) = fsbench.run(method="protonet", backbone=backbone, dataset=dataset, protocol=protocol, **options)
    return result


def test_every_form_in_any_order_gives_the_same_episodes_and_accuracy(tmp_path):
    def shuffled(seed):
        return random.Random(seed).sample(make.samples(count=8), 40)

    sources = [
        make.folders(
            tmp_path / "folders", [(name, f"{at}.jpg", data) for at, (name, _, data) in enumerate(shuffled(0))]
        ),
        make.csv_list(tmp_path / "csv", shuffled(1)),
        make.parquet(tmp_path / "table.parquet", shuffled(2), make.CLASSES[::-1]),
        make.records(tmp_path / "records", shuffled(3)),
    ]
    before = make.snapshot(tmp_path)
    results = [run(source, "meta-dataset", episodes=10) for source in sources]
    assert len({(each.episode_hash, tuple(each.episode_accuracies)) for each in results}) == 1
    assert len(set(results[0].episode_accuracies)) > 1
    assert make.snapshot(tmp_path) == before


def test_a_bad_image_stops_a_run_before_it_scores_anything(tmp_path):
    good = make.folders(tmp_path / "good", make.samples())
    bad = make.folders(tmp_path / "bad", [*make.samples(), ("dog", "cut.png", make.samples()[0][2][:80])])
    backbone, calls = torch.nn.Flatten(), []
    backbone.register_forward_hook(lambda *_: calls.append(1))
    with pytest.raises(fsbench.FsbenchError, match=r"cut\.png"):
        run([good, bad], "5w1s1q", backbone)
    assert not calls


@pytest.mark.parametrize(
    ("name", "status", "classes"),
    [
        ("cifar100", "complete", 100),
        ("omniglot", "complete", 659),
        ("mnist", "complete", 10),
        ("traffic_sign", "partial", 43),
        ("quickdraw", "partial", 52),
        ("cifar10", "partial", 10),
        ("dtd_partial", "custom", 10),
        ("tiny_imagenet_subset", "custom", 27),
    ],
)
def test_protonet_under_the_meta_dataset_protocol(real_data, name, status, classes):
    result = run(real_data / name if status == "custom" else name, "meta-dataset")
    assert (result.dataset, result.data.status, result.data.classes) == (name, status, classes)
    assert len(result.episode_accuracies) == 3
