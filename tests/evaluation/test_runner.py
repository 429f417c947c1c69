import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from torch import nn

import fsbench
from fsbench import FsbenchError
from fsbench.backbones import Runtime
from fsbench.evaluation import features
from fsbench.evaluation.synthetic import synthetic_images
from fsbench_baselines.protonet import ProtoNet
from tests.helpers import run_tiny, tiny_episode, tiny_evaluator, write_method


def test_accuracy_equals_an_independent_computation():
    (result,) = fsbench.run("protonet", nn.Flatten(), image_size=8, episodes=40, precision="fp32")
    task = fsbench.draw_episodes("digits", "5w5s", 40)
    pixels = np.stack(task.data.images(range(len(task.data.pool)))) / 255
    x = ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).reshape(len(pixels), -1)
    expected = []
    for episode in task.episodes:
        means = np.stack([x[episode.support[episode.support_labels == label]].mean(0) for label in range(5)])
        guesses = (x[episode.query] @ means.T / np.linalg.norm(means, axis=1)).argmax(1)
        expected.append(100 * (guesses == episode.query_labels).mean())
    assert result.episode_accuracies == pytest.approx(expected, abs=1e-3)
    assert result.episode_hash == task.hash


def test_methods_share_episodes_and_take_their_own_settings():
    results = run_tiny(
        ["protonet", "ett", "lt_ncc"], protocol=["2w1s2q", "3w2s2q"], settings={"steps": 1, "ett.lr": "1e-3"}
    )
    assert [each.method for each in results] == ["protonet"] * 2 + ["ett"] * 2 + ["lt_ncc"] * 2
    assert len({(each.protocol, each.episode_hash) for each in results}) == 2
    assert [each.changed_settings for each in results[::2]] == [[], ["lr", "steps"], ["steps"]]


def test_a_users_module_is_left_as_it_was_and_never_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("FSBENCH_CACHE", str(tmp_path))
    net = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(144, 8))
    before = copy.deepcopy(net.state_dict())
    for _ in range(2):
        fsbench.run(["protonet", "ln_tune"], net, image_size=8, episodes=1, settings={"steps": 2}, out="results")
    torch.testing.assert_close(net.state_dict(), before, atol=0, rtol=0)
    assert net.training
    assert type(net[3]) is nn.Linear
    assert all(each.requires_grad for each in net.parameters())
    assert not list(tmp_path.glob("features/*"))
    assert len(list(Path("results").glob("*.json"))) == 4


def test_the_method_seed_changes_the_method_but_not_the_episodes():
    guess = write_method("guess", "return lambda queries: torch.rand(len(queries), support.ways)")
    state = torch.get_rng_state()
    (first,), (again,), (other,) = (run_tiny(guess, method_seed=seed, episodes=12) for seed in (0, 0, 1))
    assert first.episode_accuracies == again.episode_accuracies != other.episode_accuracies
    assert first.episode_hash == other.episode_hash
    assert run_tiny(guess, episodes=5)[0].episode_accuracies == first.episode_accuracies[:5]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("adapt", "message"),
    [
        ("return lambda queries: queries[:, : support.ways] * torch.nan", "non-finite logits in episode 0"),
        ("return lambda queries: queries", r"logits of shape \[9, 3\], not \[9, 64\]"),
        (
            "model.net.norm.bias.add_(1)\nreturn fsbench.nearest_centroid(support)",
            "changed the backbone's shared weights",
        ),
    ],
)
def test_a_faulty_method_fails_the_run_and_stores_nothing(adapt, message):
    with pytest.raises(FsbenchError, match=message):
        run_tiny(write_method("faulty", adapt), out="results")
    assert not list(Path().glob("results/*.json"))


def test_a_method_without_its_learned_part_refuses():
    body = "def build(self, backbone):\n    return torch.nn.Sequential(backbone, torch.nn.Linear(64, 8))"
    with pytest.raises(FsbenchError, match="fsbench train --method learned"):
        run_tiny(write_method("learned", "return fsbench.nearest_centroid(support)", body=body))


def test_pmf_without_meta_training_is_labelled_as_such():
    assert run_tiny("pmf", settings={"steps": 1}, episodes=1)[0].label == "pmf (P>F)"


def test_a_benchmark_can_be_narrowed_but_not_widened():
    assert run_tiny(benchmark="quick", protocol="5w5s")[0].benchmark == "quick"
    with pytest.raises(FsbenchError, match="Benchmark quick has no protocol '3w2s3q'"):
        run_tiny(benchmark="quick")


def test_features_beyond_the_memory_cap_are_computed_again(monkeypatch):
    evaluator, episodes = tiny_evaluator(ProtoNet()), [tiny_episode("5w1s", index) for index in range(3)]
    expected = evaluator.accuracies(synthetic_images(), episodes)
    monkeypatch.setattr(features, "MEMORY_BYTES", 10 * 32 * 4)
    assert evaluator.accuracies(synthetic_images(), episodes) == expected


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
@pytest.mark.parametrize("name", ["protonet", "last_block"])
def test_running_out_of_memory_makes_chunks_smaller(name, error):
    evaluator = tiny_evaluator(fsbench.find_method(name), Runtime.choose("cpu", "fp32"))
    expected = evaluator.accuracies(synthetic_images(), [tiny_episode()])

    def limit(_, inputs):
        if len(inputs[0]) > 2:
            raise error

    evaluator.model.net.blocks[0].register_forward_pre_hook(limit)
    assert evaluator.accuracies(synthetic_images(), [tiny_episode()]) == expected


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_training_the_shared_weights_fails_the_run(optimizer):
    adapt = f"""
        optimizer = torch.optim.{optimizer}(model.requires_grad_().parameters(), 1e-5)
        return fsbench.fit_centroids(model, support, optimizer, 1)
    """
    with pytest.raises(FsbenchError, match="changed the backbone's shared weights"):
        run_tiny(write_method("leaky", adapt, kind="ImageMethod"))


def test_a_compiled_module_gives_the_plain_ones_result():
    def make():
        torch.manual_seed(0)
        return nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.BatchNorm2d(8), nn.Dropout(), nn.Flatten())

    wrapped, in_place = torch.compile(make(), backend="eager"), make()
    in_place.compile(backend="eager")
    plain, *others = (run_tiny(backbone=net, checkpoint=None)[0] for net in (make(), wrapped, in_place))
    assert [each.episode_accuracies for each in others] == [plain.episode_accuracies] * 2
    assert wrapped._orig_mod[1].num_batches_tracked == in_place[1].num_batches_tracked == 0


def test_a_timm_module_is_used_without_its_classifier():
    net = timm.create_model("test_vit", img_size=32)
    assert fsbench.load_backbone(net).backbone(torch.ones(1, 3, 32, 32)).shape == (1, 64)
    assert net.head.out_features == 1000


def test_a_setting_needs_no_default_and_a_seed_may_come_from_numpy():
    @dataclass(frozen=True)
    class Needy(fsbench.FeatureMethod):
        scale: float
        shift: float = 0

        def adapt(self, model, support):
            return fsbench.nearest_centroid(support)

    (result,) = run_tiny(Needy(2), seed=np.int64(1), method_seed=np.int64(2))
    assert (result.changed_settings, result.seed, result.method_seed) == (["scale"], 1, 2)


def test_an_encode_that_changes_the_shared_weights_fails_the_run():
    body = "def encode(self, model, images):\n    model.net.norm.bias.add_(1)\n    return model(images)"
    with pytest.raises(FsbenchError, match="changed the backbone's shared weights"):
        run_tiny(write_method("leaky", "return fsbench.nearest_centroid(support)", body=body))
