"""The methods give the logits of independent, plain implementations, which are also the benchmarks' yardsticks."""

from dataclasses import replace

import pytest
import torch

import fsbench
from fsbench.backbones import Runtime
from fsbench.evaluation.synthetic import synthetic_images, tiny_resnet, tiny_vit
from tests import plain
from tests.helpers import tiny_episode, tiny_evaluator, tiny_logits


def episode_inputs(method, net, protocol):
    episode = tiny_episode(protocol)
    inputs = tiny_evaluator(method, net=net).inputs(synthetic_images(), episode.rows)
    return inputs[: len(episode.support)], torch.from_numpy(episode.support_labels), inputs[len(episode.support) :]


@pytest.mark.parametrize(("name", "make"), [("ln_tune", tiny_vit), ("tsa", tiny_resnet), ("lt_ncc", tiny_vit)])
def test_fitted_methods(name, make):
    method, net = replace(fsbench.find_method(name), steps=5), make().requires_grad_(False).eval()
    arguments = [*[net] * (name != "lt_ncc"), *episode_inputs(method, net, "3w2s3q")]
    ours = tiny_logits(method, Runtime.choose("cpu", "fp32"), net)
    torch.testing.assert_close(ours, getattr(plain, name)(*arguments, 5), atol=2e-3, rtol=0)
    assert (ours - getattr(plain, name)(*arguments, 0)).abs().max() > 2e-2


def test_deepemd():
    method, net = fsbench.find_method("deepemd"), tiny_resnet()
    support, _, queries = episode_inputs(method, net, "3w1s3q")
    expected = plain.deepemd(lambda nodes: nodes, support, queries)
    torch.testing.assert_close(tiny_logits(method, net=net, protocol="3w1s3q"), expected, atol=1e-4, rtol=0)
