"""The GPU path is the same code."""

from dataclasses import fields, replace

import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.optim.optimizer import register_optimizer_step_pre_hook

import fsbench
from fsbench.backbones import Runtime, frozen_copy
from fsbench.evaluation import Evaluator
from fsbench.evaluation.synthetic import synthetic_images
from tests.helpers import run_tiny, tiny_episode, tiny_evaluator, tiny_logits

NAMES = ["protonet", "ett", "pmf", "lt_ncc", "ln_tune", "first_block", "last_block", "tsa", "finetune", "baseline_pp"]
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def briefly(name):
    method = fsbench.find_method(name)
    return replace(method, **{each.name: 2 for each in fields(method) if each.name in ("steps", "passes")})


@cuda
@pytest.mark.parametrize("name", [*NAMES, "deepemd"])
def test_cuda_equals_the_cpu(name):
    on_cpu = tiny_logits(briefly(name))
    torch.testing.assert_close(
        tiny_logits(briefly(name), Runtime.choose("cuda", "fp32")).cpu(), on_cpu, atol=1e-2, rtol=0
    )


@cuda
@pytest.mark.parametrize("name", NAMES)
def test_bf16_on_cuda_is_near_the_cpu(name):
    on_gpu = tiny_logits(briefly(name), Runtime.choose("cuda", "bf16")).cpu()
    torch.testing.assert_close(on_gpu, tiny_logits(briefly(name)), atol=0.5, rtol=0)


@cuda
def test_a_run_on_cuda_has_the_cpus_episodes_and_counts():
    (on_cpu,), (on_gpu,) = (run_tiny(device=device, precision="fp32") for device in ("cpu", "cuda"))
    assert (on_gpu.episode_hash, on_gpu.audit) == (on_cpu.episode_hash, on_cpu.audit)
    assert on_gpu.accuracy == pytest.approx(on_cpu.accuracy, abs=3)


@pytest.fixture
def fake_gpu(monkeypatch):
    """Fake tensors have no values and no CUDA context: branches are taken, and gradients are not computed."""

    def move(module, device):
        for each in module.modules():
            for name, parameter in list(each.named_parameters(recurse=False)):
                setattr(each, name, nn.Parameter(parameter.detach().to(device)))
            for name, buffer in list(each.named_buffers(recurse=False)):
                setattr(each, name, buffer.to(device))
        return module

    def require_cuda(optimizer, *_):
        assert all(each.is_cuda for group in optimizer.param_groups for each in group["params"])

    monkeypatch.setattr(nn.Module, "to", move)
    monkeypatch.setattr(FakeTensor, "__bool__", lambda _: True, raising=False)
    monkeypatch.setattr(FakeTensor, "backward", lambda _: None, raising=False)
    with register_optimizer_step_pre_hook(require_cuda):
        yield


def fake_cuda_logits(method):
    runtime = Runtime(torch.device("cuda", 0), tuned=True, chunk_pixels=4 * 32**2)
    episode, on_cpu = tiny_episode(), tiny_evaluator(method)
    with FakeTensorMode(allow_non_fake_inputs=True):
        evaluator = Evaluator(method, frozen_copy(on_cpu.model, runtime), on_cpu.pipeline, runtime)
        return evaluator.logits([episode], evaluator.inputs(synthetic_images(), episode.rows)[None])


@pytest.mark.parametrize("name", NAMES)
def test_no_tensor_strays_from_a_fake_gpu(fake_gpu, name):
    assert fake_cuda_logits(briefly(name)).device.type == "cuda"


def test_the_fake_gpu_catches_a_mix_up(fake_gpu):
    class Stray(fsbench.FeatureMethod):
        def adapt(self, model, support):
            return lambda queries: queries @ torch.ones(32, support.ways)

    with pytest.raises(RuntimeError, match="device"):
        fake_cuda_logits(Stray())
