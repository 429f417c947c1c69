"""The test-time methods train what they say, and their options do something."""

import itertools
from dataclasses import replace

import pytest
import torch

import fsbench
from fsbench.backbones import Runtime
from fsbench.evaluation.audit import count_cost
from fsbench.evaluation.synthetic import synthetic_images, tiny_resnet, tiny_vit
from fsbench_baselines.baseline_pp import CosineHead
from fsbench_methods.ett import ETT
from fsbench_methods.pmf import augment
from tests.helpers import noise, tiny_episode, tiny_evaluator, tiny_logits

D, DEPTH = 32, 2
PHI, BLOCK, NORMS, OFFSETS = D * D, 12 * D * D + 13 * D, (2 * DEPTH + 1) * 2 * D, 2 * DEPTH * D
PREFIX, PROJECTOR = 5 * D + (D + 1) * 16 + 17 * 2 * DEPTH * D, (D + 1) * 64
EMBEDDINGS = D + 17 * D
WHOLE = DEPTH * BLOCK + 2 * D + EMBEDDINGS + (3 * 64 + 1) * D
CASES = [
    ("lt_ncc", {}, PHI),
    ("ln_tune", {}, PHI + NORMS),
    ("first_block", {}, PHI + BLOCK),
    ("last_block", {}, PHI + BLOCK),
    ("tsa", {}, PHI + 64 * 8 + 3 * 8 * 8 + 8 * 16 + 16 * 16 + 16 * 32 + 32 * 32),
    ("finetune", {}, WHOLE + 5 * (D + 1)),
    ("finetune", {"backbone_lr": 0}, 5 * (D + 1)),
    ("baseline_pp", {}, 5 * (D + 1)),
    ("pmf", {}, WHOLE),
    ("pmf", {"trainable": "norms"}, NORMS + EMBEDDINGS),
    ("ett", {}, PHI + PREFIX + PROJECTOR + OFFSETS),
    ("ett", {"adapter": "none"}, PHI + PREFIX + PROJECTOR),
    ("ett", {"prefix": "none"}, PHI + OFFSETS),
    ("ett", {"regulariser": 0}, PHI + PREFIX + OFFSETS),
    ("ett", {"prefix": "none", "adapter": "linear"}, PHI + 2 * DEPTH * (D + 1) * D),
    ("ett", {"prefix": "none", "adapter": "bottleneck"}, PHI + 2 * DEPTH * ((D + 1) * 8 + 9 * D)),
]


def configured(name, settings, steps):
    return replace(fsbench.find_method(name), **settings, **{"passes" if name == "baseline_pp" else "steps": steps})


@pytest.mark.parametrize(("name", "settings", "expected"), CASES, ids=str)
def test_trainable_parameters(name, settings, expected):
    weights = fsbench.load_backbone(tiny_resnet() if name == "tsa" else tiny_vit(), image_size=32)
    assert count_cost(configured(name, settings, 1), weights).trainable_params == expected


@pytest.mark.parametrize(("name", "settings"), [case[:2] for case in CASES], ids=str)
def test_fitting_lowers_the_support_loss(name, settings):
    def loss(steps):
        evaluator, episode = tiny_evaluator(configured(name, settings, steps)), tiny_episode("4w3s")
        inputs, labels = evaluator.inputs(synthetic_images(), episode.support), torch.from_numpy(episode.support_labels)
        if name == "pmf":  # its loss is that of augmented copies
            torch.manual_seed(0)
            inputs, labels = augment(inputs.repeat(30, 1, 1, 1)), labels.repeat(30)
        logits = evaluator.classifier(synthetic_images(), episode)(inputs)
        return fsbench.episode_loss(logits, labels)

    assert loss(20) < loss(0)


@pytest.mark.parametrize(("name", "settings"), [case[:2] for case in CASES], ids=str)
def test_fast_paths_give_the_plain_logits(name, settings):
    method = configured(name, settings, 3)
    tight = replace(Runtime.choose("cpu", "fp32"), chunk_pixels=4 * 32**2, activation_bytes=0)
    torch.testing.assert_close(tiny_logits(method, tight), tiny_logits(method), atol=1e-3, rtol=0)


def test_each_ablation_of_ett_is_a_different_method():
    ablations = [{}, {"regulariser": 0}, {"regulariser": 1}, {"prefix_width": 8}, {"projector_width": 8}]
    ablations += [{"prefix": each} for each in ("average", "sample", "random", "none")]
    ablations += [{"adapter": each} for each in ("linear", "bottleneck", "none")]
    logits = [tiny_logits(ETT(steps=3, lr=1e-2, **each)) for each in ablations]
    assert all(not torch.equal(first, second) for first, second in itertools.combinations(logits, 2))


def test_ett_handles_layer_scale_and_register_tokens():
    net = tiny_vit(init_values=0.3, reg_tokens=4, no_embed_class=True)
    unadapted = tiny_logits(ETT(prefix="none", steps=0), net=net)
    torch.testing.assert_close(unadapted, tiny_logits(fsbench.find_method("protonet"), net=net))
    plain, tuned = (tiny_logits(ETT(steps=3), runtime, net) for runtime in (Runtime(), Runtime.choose("cpu", "fp32")))
    torch.testing.assert_close(tuned, plain, atol=1e-3, rtol=0)

    model = tiny_evaluator(ETT(), net=net).model
    attention = model.class_attention(model.embed(noise(3, 3, 32, 32)))
    assert attention.shape == (3, 2, 16)
    torch.testing.assert_close(attention.sum(-1), torch.ones(3, 2))


def test_pmf_shifts_each_image_by_up_to_an_eighth_and_fills_with_zeros():
    torch.manual_seed(0)
    shifted = augment(noise(300, 3, 16, 16))
    for other_axes in ((1, 2), (1, 3)):
        empty = (shifted == 0).all(other_axes)
        shifts = empty[:, :8].sum(1) - empty[:, 8:].sum(1)
        assert set(shifts.tolist()) == {-2, -1, 0, 1, 2}


def test_the_cosine_head_of_a_worked_example():
    logits = CosineHead(torch.tensor([[3.0, 4.0], [0.0, 2.0]]))(torch.tensor([[1.0, 0.0]]))
    torch.testing.assert_close(logits, torch.tensor([[2 * 5 * 0.6, 0.0]]))
