"""Whole eTT episodes at 224 pixels: the default path against plain fp32, and the memory of the largest episode."""

import subprocess
import sys
import time

import pytest
import torch

import fsbench
from fsbench.backbones import Runtime
from fsbench.evaluation import Evaluator, build_model
from fsbench_methods.ett import ETT
from tests.benchmarks import plain
from tests.helpers import noise, tiny_episode


@pytest.mark.parametrize("protocol", ["5w5s", "5w1s"])
def test_an_episode_against_plain(benchmark, protocol):
    weights, episode = fsbench.load_backbone("vit_small"), tiny_episode(protocol)
    images, labels = noise(len(episode.rows), 3, 224, 224), torch.from_numpy(episode.support_labels)

    def ours(precision):
        runtime = Runtime.choose("cpu", precision)
        evaluator = Evaluator(ETT(), build_model(ETT(), weights, runtime), weights.pipeline, runtime)
        return lambda: evaluator.logits([episode], images[None])[0]

    def timed(function):
        started = time.perf_counter()
        return function(), time.perf_counter() - started

    default, in_fp32 = ours("auto"), ours("fp32")
    _, default_seconds = benchmark.pedantic(timed, [default], rounds=1)
    _, fp32_seconds = timed(in_fp32)
    net = weights.backbone.net.requires_grad_(False).eval()
    _, plain_seconds = timed(lambda: plain.ett(net, images[: len(labels)], labels, images[len(labels) :], ETT.steps))

    benchmark.extra_info |= {"default": plain_seconds / default_seconds, "fp32": plain_seconds / fp32_seconds}
    print(f"\n{protocol}: plain {plain_seconds:.1f} s, fp32 {fp32_seconds:.1f} s, default {default_seconds:.1f} s")
    print({name: f"{ratio:.2f}×" for name, ratio in benchmark.extra_info.items()})
    if Runtime.choose("cpu").precision == "bf16":
        assert benchmark.extra_info["default"] >= 3


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_memory_of_500_support_images(benchmark, precision):
    code = (
        "import fsbench; print(fsbench.run('ett', 'vit_small', dataset='digits', protocol='10w50s10q', episodes=1,"
        f"settings={{'steps': 2}}, device='cpu', precision='{precision}')[0].peak_memory_mb)"
    )
    megabytes = float(benchmark.pedantic(subprocess.check_output, [[sys.executable, "-c", code]], rounds=1))
    benchmark.extra_info["peak_memory_mb"] = megabytes
    print(f"\n{precision}: {megabytes / 1024:.2f} GiB at the peak")
    assert megabytes * 2**20 < 8e9
