"""Each loss against a small case worked by hand."""

from math import e, exp, log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pytest import approx
from torch import nn, tensor

import fsbench
from fsbench_baselines._pretraining import jensen_shannon
from fsbench_baselines._scaled import Scaled
from fsbench_baselines.baseline_pp import CosineClassification, CosineHead
from fsbench_baselines.bml import MutualLearning, elastic_loss, mutual_loss, token_loss
from fsbench_baselines.cnn_distill import Distillation
from fsbench_baselines.deepemd import DeepEMD
from fsbench_baselines.drloc import Localisation, localisation_loss
from fsbench_baselines.feat import FEAT, Divided, SetFunction
from fsbench_baselines.meta_baseline import MetaBaseline
from fsbench_methods._dino import Dino, distillation_loss, outputs
from fsbench_methods._sun import Student
from tests.helpers import noise, tiny_vit

JSD = (
    log(1 / 2 / (5 / 8)) / 2 + log(1 / 2 / (3 / 8)) / 2 + log(3 / 4 / (5 / 8)) * 3 / 4 + log(1 / 4 / (3 / 8)) / 4
) / 2
"""Between (1/2, 1/2) and (3/4, 1/4), whose mean is (5/8, 3/8)."""


class Same(nn.Module):
    """A network whose feature map is its input."""

    def forward_features(self, x):
        return x

    def forward_head(self, x, pre_logits=False):
        return x.mean((2, 3))

    forward = forward_head


def network(teacher=None, **heads):
    return fsbench.Network(fsbench.Backbone(Same(), 1), nn.ModuleDict({"classes": nn.Identity()} | heads), teacher)


def images(*tokens):
    """One image, whose tokens stand in a row."""
    return tensor(tokens).T[None, :, None]


def batch(*views, labels=(0,), episodes=(), progress=0):
    return fsbench.Batch(list(views), tensor(labels), list(episodes), progress)


def episode(support_labels, query_labels):
    rows = [np.arange(len(labels)) for labels in (support_labels, query_labels)]
    return fsbench.Episode(0, [0, 1], rows[0], np.array(support_labels), rows[1], np.array(query_labels))


def constant(inputs, *values):
    layer = nn.Linear(inputs, len(values))
    layer.load_state_dict({"weight": torch.zeros(len(values), inputs), "bias": tensor(values)})
    return layer


def test_supervised_loss_and_mixup(monkeypatch):
    views, stage = torch.cat([images([log(3), 0.0]), images([0.0, 0.0])]), fsbench.SupervisedStage(name="s")
    assert stage.loss(network(), batch(views, labels=[0, 1])) == approx((log(4 / 3) + log(2)) / 2)
    monkeypatch.setattr("random.betavariate", lambda *_: 0.75)
    first, second = 3**0.75 / (3**0.75 + 1), 3**0.25 / (3**0.25 + 1)
    expected = -(0.75 * log(first) + 0.25 * log(1 - first) + 0.25 * log(second) + 0.75 * log(1 - second)) / 2
    assert fsbench.SupervisedStage(name="s", mixup=1).loss(network(), batch(views, labels=[0, 1])) == approx(expected)


def test_background_tokens_get_the_extra_class():
    logits = tensor([[[5.0, 1, 4, 0], [0, 0.5, 0.1, 0.2], [0, 1, 2, 3]]])
    on, off = 0.925, 0.025
    expected = [[on, off, on, off, off], [off, off, off, off, on], [off, off, on, on, off]]
    torch.testing.assert_close(Student(name="s", k=2, background=1).targets(logits), tensor([expected]))
    assert (Student(name="s", k=2, background=0).targets(logits)[..., -1] == off).all()


def test_targets_at_the_published_size_are_not_normalised():
    sums = Student(name="s").targets(noise(3, 25, 64)).sum(-1).sort().values
    torch.testing.assert_close(sums, tensor([[1.0015625] * 10 + [4.6015625] * 15] * 3))


def test_student_loss():
    """The teacher sees its own view: class 1 at the first token, and background at the second."""
    views = images([log(3), 0.0], [log(3), 0.0]), images([0.0, 2.0], [1.0, -1.0])
    net = network(network(), tokens=constant(2, log(1), log(2), log(5)))
    first = 0.05 * log(8) + 0.95 * log(4) + 0.05 * log(8 / 5)
    second = 0.05 * log(8) + 0.05 * log(4) + 0.95 * log(8 / 5)
    expected = log(4 / 3) + 0.5 * (first + second) / 2
    assert Student(name="s", k=1).loss(net, batch(*views)).item() == approx(expected)
    assert Student(name="s", k=1, jsd=1).loss(net, batch(*views)).item() == approx(expected + JSD)
    assert Student(name="s", local_weight=0).loss(net, batch(*views)).item() == approx(log(4 / 3))


def test_distillation_loss():
    assert jensen_shannon(tensor([[0.0, 0.0]]), tensor([[log(3), 0.0]])) == approx(JSD, rel=1e-5)
    assert jensen_shannon(tensor([[200.0, 0.0]]), tensor([[0.0, 200.0]])) == approx(log(2))
    net = network(network(classes=constant(2, 0.0, 0.0)))
    assert Distillation(name="s").loss(net, batch(images([log(3), 0.0]))).item() == approx(log(4 / 3) + JSD)


def test_drloc_loss():
    """Each cell of the 2×3 grid holds its number, and the "MLP" answers with the pair's two numbers."""
    grid, pairs = torch.arange(6.0).view(1, 1, 2, 3), tensor([[[5, 0], [1, 4]]])
    assert localisation_loss(nn.Identity(), grid, pairs) == (abs(5 - 1) + abs(0 - 2) + abs(1 - 1) + abs(4 - 0)) / 2
    net = network(distances=constant(4, 1.0, -2.0))
    assert Localisation(name="s").loss(net, batch(images([log(3), 0.0]))).item() == approx(log(4 / 3) + 3)


def test_baseline_pp_loss():
    net = network(classes=CosineHead(tensor([[2.0, 0.0], [0.0, 1.0]])))
    logits = 2 * 2 * 0.6, 2 * 1 * 0.8
    expected = log(1 + exp(logits[1] - logits[0]))
    assert CosineClassification(name="s").loss(net, batch(images([3.0, 4.0]))).item() == approx(expected)


def test_meta_baseline_loss_is_the_mean_over_episodes_and_trains_the_scale():
    """The first prototype is the mean of two unnormalised vectors, (2, 0)."""
    first, second = [[3.0, 1], [1, -1], [0, 5], [3, 4]], [[1.0, 0], [0, 1], [1, 1]]
    views, episodes = tensor(first + second)[..., None, None], [episode([0, 0, 1], [0]), episode([0, 1], [1])]
    net = fsbench.Network(Scaled(fsbench.Backbone(Same(), 1)), nn.ModuleDict())
    loss = fsbench.EpisodicStage(name="s", method=MetaBaseline()).loss(net, batch(views, episodes=episodes))
    assert loss.item() == approx((log(1 + exp(8 - 6)) + log(2)) / 2)
    loss.backward()
    assert net.model.scale.grad == approx(0.2 / (1 + exp(-2)) / 2)


def test_deepemd_loss():
    """Centred, the query's nodes are those of class 0, and the opposite of class 1's."""
    views = torch.cat([images([2.0, 0], [4, 0]), images([0.0, 1], [0, 3]), images([3.0, 1], [5, 2])])
    stage = fsbench.EpisodicStage(name="s", method=DeepEMD(nodes="fcn"))
    assert stage.loss(network(), batch(views, episodes=[episode([0, 1], [1])])) == approx(log(1 + exp(12.5 + 12.5)))


def test_feat_set_function():
    assert sum(each.numel() for each in SetFunction(512).parameters()) == 1_050_112
    function = SetFunction(3).eval()
    function.norm = nn.Identity()
    function.load_state_dict(
        {"qkv.weight": torch.eye(3).repeat(3, 1), "out.weight": torch.eye(3), "out.bias": torch.zeros(3)}
    )
    own = 1 / (1 + exp(-(3**-0.5)))
    torch.testing.assert_close(function(torch.eye(3)[:2]), tensor([[1 + own, 1 - own, 0], [1 - own, 1 + own, 0]]))


@pytest.mark.parametrize(("shots", "beta", "divisor"), [(1, 0.01, 64), (2, 0.1, 32)])
def test_feat_loss(shots, beta, divisor):
    """With a set function that doubles, the prototypes and the centres are 0 and 16. Queries stay as they are."""
    model = Divided(fsbench.Backbone(Same(), 1))
    model.set_function = constant(1, 0.0)
    nn.init.constant_(model.set_function.weight, 2)
    support = fsbench.Support(tensor([[0.0], [8.0]] * shots), tensor([0, 1] * shots), 2)
    stage = FEAT("euclidean").tuner("start")
    loss = stage.episode_loss(SimpleNamespace(model=model), support, tensor([[0.0], [8.0]]), tensor([0, 1]))
    main, contrastive = ((log(1 + exp(-256 / each)) + log(2)) / 2 for each in (64, divisor))
    assert loss.item() == approx(main + beta * contrastive)


def test_bml_losses():
    assert token_loss(tensor([[[log(3), 0.0], [0, 0]]]), tensor([0])) == approx((log(4 / 3) + log(2)) / 2)
    assert mutual_loss(tensor([[0.0, 0.0]]), tensor([[4 * log(3), 0.0]])) == approx(16 * log(3) / 4)

    prototypes = tensor([[1.0], [-0.5], [0.5]])  # at squared distances 1, 1/4 and 1/4 from the token 0
    push = 2 / (1 + exp(-0.1 * (1 - 0.25)))
    undecided = log(1 + 2 * exp(1 + push - 0.25))
    decided = log(1 + exp(4 - 12.25) + exp(4 - 6.25))  # the token 3
    assert elastic_loss(tensor([[[0.0], [3.0]]]), prototypes, tensor([0]), 2) == approx((undecided + decided) / 2)


def test_bml_weighs_its_losses_and_widens_its_margin():
    maps = torch.cat([images([0.0, 0.0]), images([4 * log(3), 0.0])])[None].repeat(3, 1, 1, 1, 1)
    net = fsbench.Network(nn.Identity(), nn.ModuleDict({"classes": nn.Identity()}))
    stage = MutualLearning(name="s", method=MetaBaseline())
    loss = stage.loss(net, batch(maps, labels=[0, 1, 0], episodes=[episode([0, 1], [0])], progress=0.5))
    assert loss == approx(2 * log(2) + log(1 + exp(5.5 * 0.5 * 0.5)) + 0.5 * 4 * log(3))


def test_dino_loss_leaves_out_pairs_of_one_crop():
    teacher = 0.04 * tensor([[[log(3), 0.0], [0, 0]]])
    student = 0.1 * tensor([[[1.0, 0], [0, log(3)], [0, 0]]])
    first = (0.75 * log(4) + 0.25 * log(4 / 3)) + log(2)
    second = (log(1 + e) - 0.5) + log(2)
    assert distillation_loss(student, teacher) == approx((first + second) / 4)


def test_dino_update():
    stage, backbone = Dino(hidden=8, outputs=4, momentum=0.9), fsbench.load_backbone(tiny_vit()).backbone
    net = fsbench.Network(backbone, nn.ModuleDict(stage.heads(backbone, 0)))
    student, teacher, crops = net.heads["student"], net.heads["teacher"], noise(3, 2, 3, 32, 32)
    optimizer = torch.optim.SGD([{"params": [backbone.net.pos_embed, student.last], "matrices": True}], lr=0.1)
    before, last = backbone.net.pos_embed.detach().clone(), student.last.detach().clone()
    mean = outputs(backbone, student, crops).mean((0, 1)).detach()
    stage.loss(net, batch(crops, noise(3, 4, 3, 16, 16))).backward()
    stage.update(net, optimizer, 0)
    assert torch.equal(student.last, last)
    assert not torch.equal(backbone.net.pos_embed, before)
    torch.testing.assert_close(teacher.backbone.net.pos_embed, 0.9 * before + 0.1 * backbone.net.pos_embed.detach())
    torch.testing.assert_close(teacher.centre, 0.1 * mean)

    stage.loss(net, batch(crops)).backward()
    stage.update(net, optimizer, 0.5)
    assert not torch.equal(student.last, last)
    assert optimizer.param_groups[0]["weight_decay"] == approx(0.22)


def test_dino_embeds_a_local_crop_as_timm_does():
    net, crops = tiny_vit(dynamic_img_size=True), noise(2, 1, 3, 16, 16)
    found = outputs(fsbench.load_backbone(tiny_vit()).backbone, nn.Identity(), crops)
    torch.testing.assert_close(found[:, 0], net(crops[:, 0]))
