"""What several test folders share."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

import fsbench
from fsbench.backbones import Runtime
from fsbench.episodes import Sampler, parse_protocol
from fsbench.evaluation import Evaluator, build_model
from fsbench.evaluation.synthetic import synthetic_images, tiny_resnet, tiny_vit

TINY = {"backbone": "test_vit", "checkpoint": "random", "image_size": 32}
"""One of timm's test networks. It is named, so unlike a bare module it is cached."""
TINY_ARGS = ["--backbone", "test_vit", "--checkpoint", "random", "--image-size", "32"]
HEADER = "from dataclasses import dataclass\nimport torch\nimport fsbench\n"


def run_tiny(method="protonet", **options):
    return fsbench.run(method, **TINY | {"dataset": "digits", "protocol": "3w2s3q", "episodes": 4} | options)


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "fsbench", *arguments], capture_output=True, text=True, **options)


def interruptible():
    """A `preexec_fn`. A shell starts a background job with Ctrl-C ignored, which its children would inherit."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def write_method(name, adapt, *, kind="FeatureMethod", top="", body=""):
    """A method file in the working folder, with `adapt` as the body of that function."""
    source = f"{HEADER}{textwrap.dedent(top)}\n@dataclass(frozen=True)\nclass Mine(fsbench.{kind}):\n"
    source += textwrap.indent(textwrap.dedent(body), "    ") + "\n    def adapt(self, model, support):\n"
    Path(f"{name}.py").write_text(source + textwrap.indent(textwrap.dedent(adapt), "        ") + "\n")
    return f"{name}.py"


def tiny_evaluator(method, runtime=None, net=None):
    runtime = runtime or Runtime()
    net = net or (tiny_resnet() if type(method).__name__ == "TSA" else tiny_vit())
    weights = fsbench.load_backbone(net, image_size=32)
    return Evaluator(method, build_model(method, weights, runtime, trained=False), weights.pipeline, runtime)


def tiny_episode(protocol="3w2s3q", index=0):
    return Sampler(synthetic_images().pool, parse_protocol(protocol)).episode(index)


def tiny_logits(method, runtime=None, net=None, protocol="3w2s3q"):
    evaluator, episode = tiny_evaluator(method, runtime, net), tiny_episode(protocol)
    return evaluator.logits([episode], evaluator.inputs(synthetic_images(), episode.rows)[None])[0]


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))
