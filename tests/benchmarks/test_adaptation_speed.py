"""Methods that adapt the backbone, at 224 pixels: the default path against plain fp32, and the largest episode."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch

import fsbench
from fsbench.backbones import Runtime
from fsbench.episodes import Sampler, parse_protocol
from fsbench.evaluation import Evaluator, build_model
from tests import plain
from tests.helpers import noise


@pytest.fixture
def against_plain(versus, device):
    def compare(name, backbone, protocol, steps):
        method, weights = replace(fsbench.find_method(name), steps=steps), fsbench.load_backbone(backbone)
        episode = Sampler(fsbench.load_dataset("digits").pool, parse_protocol(protocol)).episode(0)
        images = noise(len(episode.rows), 3, 224, 224).to(device)
        labels = torch.from_numpy(episode.support_labels).to(device)

        def ours(precision):
            runtime = Runtime.choose("auto", precision)
            model = build_model(method, weights, runtime)
            Evaluator(replace(method, steps=0), model, weights.pipeline, runtime).logits(
                [replace(episode, query=episode.query[:1])], images[None, : len(labels) + 1]
            )  # wakes the device
            return lambda: Evaluator(method, model, weights.pipeline, runtime).logits([episode], images[None])

        def yardstick():
            net = weights.backbone.net.requires_grad_(False).eval().to(device)
            with device:
                getattr(plain, name)(net, images[: len(labels)], labels, images[len(labels) :], steps)

        others = {"fp32": ours("fp32")} if Runtime.choose().precision == "bf16" else {}
        return versus(ours("auto"), yardstick, **others)

    return compare


@pytest.mark.parametrize("protocol", ["5w5s", "5w1s"])
def test_a_whole_ett_episode(against_plain, protocol):
    ratios = against_plain("ett", "vit_small", protocol, steps=40)
    assert ratios["default"] >= (3 if Runtime.choose().precision == "bf16" else 1)


@pytest.mark.parametrize(
    ("name", "backbone", "protocol", "steps"),
    [
        ("ett", "vit_small", "10w10s1q", 2),
        ("pmf", "vit_small", "5w5s1q", 3),
        ("ln_tune", "vit_small", "5w5s1q", 3),
        ("tsa", "resnet18", "5w5s1q", 3),
    ],
)
def test_a_few_steps(against_plain, name, backbone, protocol, steps):
    """The queries are cut down with the steps."""
    assert against_plain(name, backbone, protocol, steps)["default"] >= 1


def test_memory_of_500_support_images(benchmark):
    code = (
        "import fsbench; print(fsbench.run('ett', 'vit_small', dataset='digits', protocol='10w50s10q', episodes=1,"
        "settings={'steps': 2}, device='cpu')[0].peak_memory_mb)"
    )
    megabytes = float(benchmark.pedantic(subprocess.check_output, [[sys.executable, "-c", code]], rounds=1))
    benchmark.extra_info["peak_memory_mb"] = megabytes
    print(f"\n{megabytes * 2**20 / 1e9:.2f} GB at the peak")
    assert megabytes * 2**20 < 8e9
