"""A step of the full-size NesT teacher, against plain fp32 with timm's per-image Pillow augmentation."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from timm.data import create_transform
from torch.nn import functional as F

import fsbench
from fsbench.backbones import Runtime
from fsbench.training.batches import Batches
from fsbench.training.jobs import Job
from fsbench.training.optimising import Stepper
from tests.benchmarks.conftest import timed

BATCH, STEPS = 64, 3


def test_a_teachers_step(versus, device, tmp_path):
    numbers = np.random.RandomState(0)
    for number in range(BATCH * STEPS):
        (tmp_path / str(number % 8)).mkdir(exist_ok=True)
        Image.fromarray(numbers.randint(256, size=(84, 84, 3), dtype=np.uint8)).save(
            tmp_path / f"{number % 8}/{number}.png"
        )
    data, runtime = fsbench.load_dataset(tmp_path), Runtime.choose()
    stage = replace(fsbench.find_method("sun_m").recipe(fsbench.Plan("nest", "cifar_fs"))[0], batch=BATCH)
    weights = fsbench.load_backbone("nest", "random")
    job = Job(stage, data, None, None, weights, None, 0, runtime.precision, {})
    stepper = Stepper(stage, job.network(tmp_path, runtime), weights.pipeline, runtime)
    batches = Batches(stage, data, None, weights.pipeline, 0)

    net = fsbench.load_backbone("nest", "random", options={"drop_path": 0.5}).backbone.net
    net = torch.nn.Sequential(net, torch.nn.Linear(512, 8)).to(device).train()
    optimizer = torch.optim.AdamW(net.parameters(), 5e-4, weight_decay=0.05)
    augment = create_transform(
        80, True, auto_augment="rand-m9-mstd0.5-inc1", interpolation="bicubic", re_prob=0.25, re_mode="pixel"
    )

    def plain(steps=STEPS):
        for rows in np.arange(BATCH * steps).reshape(steps, BATCH):
            images = torch.stack([augment(image) for image in data.images(rows)]).to(device)
            F.cross_entropy(net(images), torch.from_numpy(data.pool.labels[rows]).to(device)).backward()
            optimizer.step()
            optimizer.zero_grad()

    def ours(steps=STEPS):
        for step in range(steps):
            stepper.step(batches[step], 0.5)

    plain(1), ours(1)  # wakes the device
    loader = timed(lambda: [batches[step] for step in range(STEPS)])
    ratios = versus(ours, plain)
    print(f"images a second: loader {BATCH * STEPS / loader:,.0f}, full step {BATCH * STEPS / timed(ours):,.1f}")
    assert ratios["default"] >= 1
