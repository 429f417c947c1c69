import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from timm.data.random_erasing import RandomErasing
from torchvision.transforms import RandomResizedCrop

import fsbench
from fsbench.data import get_pipeline
from fsbench.episodes import parse_protocol
from fsbench.evaluation.synthetic import synthetic_images
from fsbench.evaluation.workers import Workers
from fsbench.method import Plan
from fsbench.training.augment import erase
from fsbench.training.batches import Batches, seed_all
from fsbench.training.optimising import learning_rate
from fsbench_methods._dino import Dino
from fsbench_methods.sun_m import SunM

PIPELINE = get_pipeline("sun", 80)
TEACHER, STUDENT, TUNER = SunM().recipe(Plan("nest", "mini_imagenet"))


def test_a_token_covers_the_same_pixels_in_both_views(monkeypatch):
    """Of all the ways to shift or flip the student's view, leaving it alone agrees best with the teacher's."""
    monkeypatch.setattr("PIL.ImageOps.solarize", lambda image, *_: image)  # it would undo the correlation
    image = Image.fromarray(np.random.RandomState(0).randint(60, 180, (24, 24, 1), np.uint8).repeat(3, 2))
    stage, changed = replace(STUDENT, weak=0.5, strong=1), 0
    for seed in range(30):
        seed_all(seed)
        strong, weak = (np.asarray(each, float).mean(2) for each in stage.views(image, PIPELINE))
        moved = [np.roll(strong, (y, x), (0, 1)) for y in (0, -2, 2) for x in (0, -2, 2)] + [strong[:, ::-1]]
        assert np.argmax([np.corrcoef(each.ravel(), weak.ravel())[0, 1] for each in moved]) == 0
        changed += not np.array_equal(strong, weak)
    assert changed == 30


def test_half_the_students_views_are_the_teachers_own():
    seed_all(0)
    (image,) = synthetic_images().images([0])
    same = [np.array_equal(*STUDENT.views(image, PIPELINE)) for _ in range(200)]
    assert 0.4 < np.mean(same) < 0.6
    assert len(replace(STUDENT, sca=False).views(image, PIPELINE)) == 1


def test_random_crops_are_spread_as_torchvisions():
    seed_all(0)
    ramp = Image.fromarray(np.arange(200, dtype=np.uint8)[None].repeat(150, 0))
    rows = np.array([np.asarray(fsbench.random_crop(ramp, 32), int)[0, [0, -1]] for _ in range(600)])
    boxes = np.array([RandomResizedCrop.get_params(ramp, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(600)])
    quartiles = [np.percentile(each, [25, 50, 75]) for each in (np.ptp(rows, axis=1) * 32 / 31, boxes[:, 3])]
    np.testing.assert_allclose(*quartiles, atol=10)
    assert 0.43 < np.mean(rows[:, 0] > rows[:, 1]) < 0.57


def test_erasing_a_batch_takes_the_boxes_that_timm_takes():
    images = torch.zeros(1500, 3, 16, 16)
    seed_all(0)
    ours, theirs = erase(images, 0.25), RandomErasing(0.25, mode="pixel", device="cpu")(images.clone())
    assert not images.any()
    hit, expected = ((each[:, 0] != 0).float() for each in (ours, theirs))
    assert hit.any((1, 2)).float().mean() == pytest.approx(0.25, abs=0.04)
    assert hit.mean().item() == pytest.approx(expected.mean().item(), rel=0.2)
    assert torch.equal(hit.sum((1, 2)), hit.any(1).sum(1) * hit.any(2).sum(1).float())
    assert ours[ours != 0].std() == pytest.approx(1, abs=0.05)


def test_dino_has_two_global_and_eight_local_crops():
    (image,) = synthetic_images().images([0])
    assert [each.shape for each in Dino().views(image, get_pipeline("ett", 84))] == [(2, 84, 84, 3), (8, 36, 36, 3)]


@pytest.mark.parametrize("protocol", [None, parse_protocol("2w1s1q")])
def test_a_batch_is_the_same_however_it_is_divided(protocol):
    def portions(stage, workers):
        return Batches(stage, synthetic_images(), protocol, PIPELINE, 0, workers)[3]

    stage, state = replace(TEACHER, batch=5), random.getstate()
    (whole,) = portions(stage, Workers())
    (first, third), (second, fourth) = (portions(replace(stage, accumulate=2), Workers(rank, 2)) for rank in (0, 1))
    parts = [first, second, third, fourth]
    assert torch.equal(whole.pixels[0], torch.cat([each.pixels[0] for each in parts]))
    assert [each.weight for each in parts] == [0.4, 0.2, 0.2, 0.2]
    assert random.getstate() == state


def test_an_epoch_shows_each_image_once_and_the_next_in_another_order():
    data, pipeline = synthetic_images(), get_pipeline("standard", 32)
    batches = Batches(fsbench.SupervisedStage(name="s", batch=80), data, None, pipeline, 0)
    rows = {pipeline.pixels(image).tobytes(): row for row, image in enumerate(data.images(range(160)))}
    seen = [rows[each.numpy().tobytes()] for step in range(4) for each in batches[step][0].pixels[0]]
    assert sorted(seen[:160]) == sorted(seen[160:]) == list(range(160))
    assert seen[:160] != seen[160:]
    assert batches[0][0].labels.tolist() == [row // 20 for row in seen[:80]]


def test_the_published_schedules():
    rates = [learning_rate(TEACHER, epoch) for epoch in (0, 0.9, 1, 5, 5 + 295 // 2)]
    assert rates == pytest.approx([1e-6, 1e-6, 1e-6 + (5e-4 - 1e-6) / 5, 5e-4, 2.5e-4], rel=0.01)
    assert [learning_rate(TUNER, epoch) for epoch in (0, 3, 19.9, 20, 99)] == [1e-5, 1e-3, 1e-3, 5e-4, 1e-3 / 16]
    assert (TEACHER.epochs, STUDENT.epochs, SunM().recipe(Plan("nest", "tiered_imagenet"))[1].epochs) == (300, 800, 300)
