import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from fsbench.backbones import Runtime
from fsbench.episodes import Pool


@pytest.fixture
def device():
    return Runtime.choose().device


def first_images(data, count):
    """The same classes with fewer images, which are all that need encoding."""
    pool = data.pool
    rows = np.arange(len(pool)) - np.repeat(pool.starts, pool.sizes) < count
    smaller = Pool(pool.classes, (count,) * len(pool.classes), pool.ids[rows])
    return replace(data, pool=smaller, store=data.store.take(rows), status="custom")


def timed(function):
    started = time.perf_counter()
    function()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


@pytest.fixture
def versus(benchmark, request):
    """Times `ours`, any `others` and then the `yardstick`, and returns how many times as fast as it each is."""

    def compare(ours, yardstick, **others):
        seconds = {"default": benchmark.pedantic(timed, [ours], rounds=1)}
        seconds |= {name: timed(function) for name, function in others.items()}
        slow = timed(yardstick)
        benchmark.extra_info.update({name: slow / each for name, each in seconds.items()})
        figures = (f"{name} {each:.2f} s, {slow / each:.2f}×" for name, each in seconds.items())
        print(f"\n{request.node.name}: yardstick {slow:.2f} s;", "; ".join(figures))
        return benchmark.extra_info

    return compare
