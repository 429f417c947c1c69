"""A million images in 1,000 classes, against a tenth of them. As files they need 4 GB of disk and some minutes.

Each load is a fresh process that may open only 256 files. Ratios use CPU time, which other work disturbs least.
"""

import json
import shutil
import subprocess
import sys
import time

import pytest

from tests.data import make

CLASSES = 1000
LOAD = """
import json, resource, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
from fsbench.data import get_pipeline, load_dataset
from fsbench.episodes import Sampler, parse_protocol

data = load_dataset(sys.argv[1])
episode = Sampler(data.pool, parse_protocol("meta-dataset")).episode(0)
pixels = [get_pipeline("standard", 84).pixels(image) for image in data.images(episode.rows)]
with open("/proc/self/status") as status:
    peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
print(json.dumps({"images": len(data.pool), "cpu_s": time.process_time(), "peak_mb": peak / 1024}))
"""


def image(label, number):
    """2×1 and grey."""
    return b"P5 2 1 255\n" + (label * 7 + number).to_bytes(2)


def folders(root, numbers):
    for label in range(CLASSES):
        folder = root / f"class {label}"
        folder.mkdir(parents=True, exist_ok=True)
        for number in numbers:
            (folder / f"{number}.pgm").write_bytes(image(label, number))


def parquet(root, numbers):
    root.mkdir(exist_ok=True)
    for number in numbers[::100]:
        rows = [(f"class {label}", "", image(label, number + k)) for label in range(CLASSES) for k in range(100)]
        make.parquet(root / f"{number}.parquet", rows)


def first_episode(root):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", LOAD, root], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout) | {"wall_s": time.perf_counter() - started}


@pytest.mark.parametrize("grow", [parquet, folders])
def test_a_million_images(benchmark, tmp_path, grow):
    root = tmp_path / "images"
    try:
        grow(root, range(100))
        found = {"tenth, indexing": first_episode(root), "tenth": first_episode(root)}
        grow(root, range(100, 1000))
        found["whole, indexing"] = first_episode(root)
        found["whole"] = benchmark.pedantic(first_episode, (root,), rounds=1)
    finally:
        shutil.rmtree(root)
    benchmark.extra_info.update(found)
    for name, figures in found.items():
        print(f"\n{name}:", ", ".join(f"{key} {value:,.1f}" for key, value in figures.items()), end="")

    tenth, whole = found["tenth"], found["whole"]
    assert (tenth["images"], whole["images"]) == (100_000, 1_000_000)
    assert whole["cpu_s"] <= 10 * tenth["cpu_s"]
    assert whole["peak_mb"] <= 10 * tenth["peak_mb"]
    assert found["whole, indexing"]["peak_mb"] <= 10 * found["tenth, indexing"]["peak_mb"]
    assert whole["cpu_s"] < 10
    assert whole["peak_mb"] < 2000
