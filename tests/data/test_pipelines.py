import dataclasses
import io
import json

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms

from fsbench import FsbenchError
from fsbench.data import IMAGENET_MEAN, IMAGENET_STD, PIPELINES, get_pipeline
from tests.data.make import encoded, noise

BICUBIC = transforms.InterpolationMode.BICUBIC
OWN = (0.1, 0.2, 0.3), (0.4, 0.5, 0.6)
IMAGENET, HALF = (IMAGENET_MEAN, IMAGENET_STD), ([0.5] * 3, [0.5] * 3)
CIFAR = [np.array(each) / 255 for each in [(129.3773, 124.1058, 112.4776), (68.2095, 65.4312, 70.4587)]]
CASES = [
    ("standard", 224, [transforms.Resize(224, BICUBIC)], OWN),
    ("standard", 33, [transforms.Resize(33, BICUBIC)], OWN),
    ("pmf", 224, [transforms.Resize(256)], IMAGENET),
    ("pmf", 128, [transforms.Resize(146)], IMAGENET),
    ("pmf-cifar", 224, [lambda x: Image.open(io.BytesIO(encoded(x, "JPEG"))), transforms.Resize((224, 224))], CIFAR),
    ("ett", 224, [transforms.Resize((256, 256), BICUBIC)], HALF),
    ("ett", 84, [transforms.Resize((92, 92), BICUBIC)], HALF),
    ("sun", 80, [transforms.Resize((88, 88))], OWN),
    ("sun", 160, [transforms.Resize((176, 176))], OWN),
]


@pytest.mark.parametrize(("name", "size", "steps", "statistics"), CASES)
def test_a_pipeline_equals_its_torchvision_transform(name, size, steps, statistics):
    pipeline = get_pipeline(name, size, *OWN)
    for shape in (32, 32), (301, 250), (47, 90):
        image = noise(0, shape)
        expected = transforms.Compose([*steps, transforms.CenterCrop(size)])(image)
        assert np.array_equal(pipeline.pixels(image), expected)
        torch.testing.assert_close(
            pipeline.normalise(torch.from_numpy(pipeline.pixels(image))),
            transforms.Normalize(*statistics)(transforms.ToTensor()(expected)),
        )


@pytest.mark.parametrize("shape", [(28, 28), (301, 250), (1, 5)])
def test_meta_dataset_aligns_corners_and_does_not_antialias(shape):
    image = noise(0, shape)
    values = torch.tensor(np.array(image), dtype=torch.float64).permute(2, 0, 1)[None]
    expected = torch.nn.functional.interpolate(values, 84, mode="bilinear", align_corners=True)[0].permute(1, 2, 0)
    assert np.abs(get_pipeline("meta-dataset", 84).pixels(image) - expected.numpy()).max() <= 0.501


def test_a_strip_is_cropped_without_resizing_all_of_it():
    strip = noise(0, (400, 4))
    expected = transforms.CenterCrop(16)(transforms.Resize(16, BICUBIC)(strip))
    assert np.abs(get_pipeline("standard", 16).pixels(strip).astype(int) - np.asarray(expected)).max() <= 1
    assert get_pipeline("standard", 224).pixels(noise(0, (1_000_000, 1))).shape == (224, 224, 3)


@pytest.mark.parametrize("name", PIPELINES)
def test_batches_keep_their_shape_device_and_source(name):
    pipeline = get_pipeline(name, 4)
    pixels = torch.full((2, 5, 4, 4, 3), 7, dtype=torch.uint8)
    assert pipeline.normalise(pixels).shape == (2, 5, 3, 4, 4)
    assert pipeline.normalise(pixels.to("meta")).device.type == "meta"
    assert (pixels == 7).all()
    assert json.loads(json.dumps(dataclasses.asdict(pipeline)))["name"] == name


def test_unknown_pipeline():
    with pytest.raises(FsbenchError, match="Did you mean 'pmf-cifar'"):
        get_pipeline("pmf_cifar", 224)
