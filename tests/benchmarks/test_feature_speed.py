"""Methods on frozen features, against easyfsl and plain implementations."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch
from easyfsl.datasets import FeaturesDataset
from easyfsl.methods import SimpleShot
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate, predict_embeddings
from PIL import Image
from torch.utils.data import DataLoader, Sampler
from torchvision import datasets, transforms

import fsbench
from fsbench.backbones import Runtime
from fsbench.evaluation import Evaluator, build_model
from tests import plain
from tests.helpers import noise, tiny_episode


def photographs(classes, each, size):
    """Smooth random JPEGs in class folders."""
    numbers = np.random.RandomState(0)
    for label in range(classes):
        Path(f"photos/{label}").mkdir(parents=True)
        for number in range(each):
            image = Image.fromarray(numbers.randint(256, size=(24, 32, 3), dtype=np.uint8))
            image.resize(size, Image.Resampling.BICUBIC).save(f"photos/{label}/{number}.jpg")
    return fsbench.load_dataset("photos")


def evaluator(name, backbone, **options):
    method, weights, runtime = fsbench.find_method(name), fsbench.load_backbone(backbone, **options), Runtime.choose()
    return Evaluator(method, build_model(method, weights, runtime), weights.pipeline, runtime), weights.backbone.net


@pytest.mark.parametrize("backbone", ["vit_small", "resnet18"])
def test_embedding_against_easyfsl(versus, device, backbone):
    data = photographs(8, 32, (500, 375))
    ours, net = evaluator("protonet", backbone)
    every_image = fsbench.draw_episodes(data, "8w1s31q", 1).episodes
    steps = [transforms.Resize(224, transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(224)]
    steps += [transforms.ToTensor(), transforms.Normalize(ours.pipeline.mean, ours.pipeline.std)]
    loader = DataLoader(datasets.ImageFolder("photos", transforms.Compose(steps)), 64, num_workers=2)
    ours.inputs(data, [0])  # wakes the device
    ratios = versus(
        lambda: ours.accuracies(data, every_image), lambda: predict_embeddings(loader, net.eval().to(device), device)
    )
    assert ratios["default"] >= 1


def test_protonet_on_cached_features_against_easyfsl(versus, monkeypatch):
    """Ours is the whole of `fsbench.run`. easyfsl's SimpleShot is its cosine nearest centroid."""
    data, episodes = photographs(20, 100, (32, 32)), 10_000

    def run(seed):
        fsbench.run("protonet", "vit_small", dataset=data, image_size=16, episodes=episodes, seed=seed, device="cpu")

    run(1)
    monkeypatch.setattr(Sampler, "__init__", lambda self, data_source=None: None, raising=False)
    features = FeaturesDataset(data.pool.labels.tolist(), noise(len(data.pool), 384), list(data.pool.classes))
    sampler = TaskSampler(features, n_way=5, n_shot=5, n_query=15, n_tasks=episodes)
    loader = DataLoader(features, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)
    assert versus(lambda: run(0), lambda: evaluate(SimpleShot(), loader, "cpu", use_tqdm=False))["default"] >= 3


@pytest.mark.parametrize("name", ["lt_ncc", "baseline_pp"])
def test_fitting_a_head_against_plain(versus, device, name):
    ours, _ = evaluator(name, "vit_small")
    episodes = [tiny_episode("5w5s", index) for index in range(32)]
    features, labels = noise(32, 100, 384).to(device), torch.from_numpy(episodes[0].support_labels).to(device)

    def yardstick():
        with device:
            for each in features:
                getattr(plain, name)(each[:25], labels, each[25:])

    ours.logits(episodes[:1], features[:1])  # wakes the device
    assert versus(lambda: ours.logits(episodes, features), yardstick)["default"] >= 2


def test_deepemd_against_encoding_every_episode_afresh(versus, device):
    """An image serves in four episodes on average, as in 600 episodes of CIFAR-FS at one shot."""
    data = photographs(5, 32, (84, 84))
    ours, net = evaluator("deepemd", "resnet18", image_size=64)
    episodes = fsbench.draw_episodes(data, "5w1s", 8).episodes

    def yardstick():
        for episode in episodes:
            crops = [ours.method.views(image, 64, random.Random()) for image in data.images(episode.rows)]
            inputs = ours.pipeline.normalise(torch.from_numpy(np.array(crops)).to(device)).contiguous()
            plain.deepemd(net.eval().to(device), inputs[:5], inputs[5:])

    assert versus(lambda: ours.accuracies(data, episodes), yardstick)["default"] >= 3
