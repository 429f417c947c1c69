"""Every fast path against plain fp32."""

from dataclasses import replace

import pytest
import torch
from torch import nn

import fsbench
from fsbench.backbones import Backbone, Runtime, ViT, frozen_copy, unfreeze, view
from fsbench.evaluation.synthetic import tiny_resnet, tiny_vit
from tests.helpers import noise

VARIANTS = {
    "plain": {},
    "layer scale and registers": {"init_values": 0.5, "reg_tokens": 3, "no_embed_class": True},
    "mean pooling": {"global_pool": "avg", "pre_norm": True, "qk_norm": True},
}
TUNED = Runtime.choose("cpu", "fp32")
IMAGES = noise(7, 3, 32, 32)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 0.08)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_tuned_forward_equals_timms(variant, precision, tolerance):
    net = tiny_vit(**VARIANTS[variant]).eval()
    features = frozen_copy(ViT(net, 32), Runtime.choose("cpu", precision))(IMAGES)
    assert features.dtype == torch.float32
    torch.testing.assert_close(features, net(IMAGES), atol=tolerance, rtol=0)


@pytest.mark.parametrize("make", [tiny_vit, tiny_resnet])
def test_mean_pooling_is_the_mean_of_the_map(make):
    backbone = frozen_copy(fsbench.load_backbone(make(), image_size=32, options={"pool": "mean"}).backbone, TUNED)
    torch.testing.assert_close(backbone(IMAGES), backbone.feature_map(IMAGES).mean((2, 3)))
    assert backbone.dim == 32


def gradients(runtime):
    """Of a loss that couples all images, for a prefix, an adapter and an unfrozen block."""
    model = view(frozen_copy(ViT(tiny_vit(), 32), runtime))
    prefix = noise(2, 2, 2, 3, 16).requires_grad_()
    trained = [
        prefix,
        *fsbench.attach(model.net.blocks[0], "drop_path1", fsbench.Offset(32)),
        *unfreeze(model.net.blocks[1].mlp),
    ]
    held = []
    with torch.autograd.graph.saved_tensors_hooks(lambda each: held.append(each) or each, lambda each: each):
        features = model.transform(model.embed(IMAGES), prefix)
    loss = fsbench.support_loss(features, fsbench.Support(IMAGES, torch.arange(7) % 3, 3))
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, trained)]), len(held)


def test_tuned_gradients_equal_plain_ones():
    plain, _ = gradients(Runtime())
    torch.testing.assert_close(gradients(TUNED)[0], plain, atol=1e-5, rtol=1e-4)
    rough, _ = gradients(Runtime.choose("cpu", "bf16"))
    assert rough.dtype == torch.float32
    assert torch.cosine_similarity(rough, plain, 0) > 0.995


def test_the_chunked_gradient_equals_the_whole_one():
    whole, _ = gradients(TUNED)
    chunked, held_when_chunked = gradients(replace(TUNED, chunk_pixels=2 * 32**2))
    recomputed, held_when_recomputed = gradients(replace(TUNED, chunk_pixels=2 * 32**2, activation_bytes=0))
    torch.testing.assert_close(chunked, whole, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(recomputed, whole, atol=1e-5, rtol=1e-4)
    assert held_when_recomputed < held_when_chunked / 5


class MixTokens(nn.Module):
    def forward(self, x):
        return x.mean(1, keepdim=True)


@pytest.mark.parametrize("layer", ["attn", "mlp"])
def test_shortcuts_give_way_to_a_methods_own_modules_and_hooks(layer):
    def features(runtime):
        attached, hooked = (view(frozen_copy(ViT(tiny_vit(), 32), runtime)) for _ in range(2))
        fsbench.attach(attached.net.blocks[-1], layer, MixTokens())
        hooked.net.blocks[-1].get_submodule(layer).register_forward_hook(lambda _, __, y: y + MixTokens()(y))
        return attached(IMAGES), hooked(IMAGES)

    torch.testing.assert_close(features(TUNED), features(Runtime()), atol=1e-5, rtol=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_updates_reach_the_forward_pass_but_not_the_master(precision):
    master = frozen_copy(ViT(tiny_vit(), 32), Runtime.choose("cpu", precision))
    before, model = master(IMAGES), view(master)
    tuned = unfreeze(model.net.blocks[0].mlp.fc1)
    fsbench.fit(lambda: model(IMAGES)[:, 0].sum(), torch.optim.SGD(tuned, 0.1), steps=2)
    assert {each.dtype for each in tuned} == {torch.float32}
    assert (model(IMAGES) - before).abs().max() > 0.2
    assert (model.requires_grad_(False)(IMAGES) - before).abs().max() > 0.2
    assert torch.equal(master(IMAGES), before)


def test_a_view_has_its_own_batch_statistics():
    master = frozen_copy(Backbone(tiny_resnet(), 32), TUNED)
    before = master(IMAGES)
    view(master).train()(IMAGES)
    assert torch.equal(master(IMAGES), before)
