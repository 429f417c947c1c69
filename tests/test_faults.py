"""`run`, `tune` and `train` under kills, a full disk and a bad cache: the right result or a clear message."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import fsbench
from fsbench.storage import cache_dir
from tests.helpers import interruptible

MODEL = "--backbone conv4 --checkpoint random --image-size 16"
COMMANDS = {
    "run": f"run --method protonet --method finetune {MODEL} --episodes 8 --set steps=5",
    "tune": f"tune --method finetune --grid lr=0.01,0.1 {MODEL} --episodes 4 --set steps=5",
    "train": "train --method meta_baseline --backbone conv4 --preset small --image-size 16 --set all.epochs=4 "
    "--set all.steps=4 --set all.batch=2 --set all.val_episodes=2",
}
WAIT_FOR_IMPORTS = "import fsbench.cli, fsbench.training.trainer; print(flush=True); fsbench.cli.main()"
READ_ONLY_CACHE = """
import errno, os, sys, fsbench.cli

def refuse(event, arguments):  # permissions would not stop root
    writes = event in ("os.mkdir", "os.remove", "os.utime") or (event == "open" and arguments[2] & os.O_ACCMODE)
    if writes and str(arguments[0]).startswith(os.environ["FSBENCH_CACHE"]):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(arguments[0]))

sys.addaudithook(refuse)
fsbench.cli.main()
"""


@pytest.fixture(params=COMMANDS)
def line(request):
    """A command without its --out, on class folders of digits."""
    digits = fsbench.load_dataset("digits")
    for digit, start in enumerate(digits.pool.starts[:9]):
        folder = Path("mine", ("train", "val", "test")[digit % 3], str(digit))
        folder.mkdir(parents=True)
        for number, image in enumerate(digits.images(range(start, start + 8))):
            image.save(folder / f"{number}.png")
    return f"{COMMANDS[request.param]} --dataset mine --protocol 3w2s3q --device cpu"


def outcome(folder):
    results = [json.loads(file.read_bytes()) for file in sorted(Path(folder).rglob("*.conv4.*.json"))]
    files = sorted([*Path(folder).rglob("model.safetensors"), *Path(folder).glob("*.toml")])
    assert results or files
    return [(each["key"], each["episode_accuracies"]) for each in results], [file.read_bytes() for file in files]


@pytest.fixture
def undisturbed(cli, line, monkeypatch):
    """The command's outcome and its seconds, with a cache of its own."""
    with monkeypatch.context() as patch:
        patch.setenv("FSBENCH_CACHE", "other-cache")
        started = time.monotonic()
        assert cli(f"{line} --out clean")[0] == 0
    return outcome("clean"), time.monotonic() - started


def test_kills_at_random_moments(cli, line, undisturbed):
    expected, seconds = undisturbed
    for how in (signal.SIGINT, signal.SIGKILL):
        arguments = [sys.executable, "-c", WAIT_FOR_IMPORTS, *line.split(), "--out", "out"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=interruptible) as process:
            process.stdout.readline()
            time.sleep(random.uniform(0.1, 0.9) * min(seconds, 3))
            process.send_signal(how)
            process.communicate()
    assert cli(f"{line} --out out")[0] == 0
    assert outcome("out") == expected


@contextmanager
def files_of_at_most(size):
    """Longer writes are cut short and then fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk(cli, line, undisturbed):
    stops = []
    for size in (0, 300, 1500, 5000, 40_000):
        with files_of_at_most(size):
            code, _, error = cli(f"{line} --out out")
        stops.append(code)
        assert code == 0 or "Free some space" in error
    assert stops[0] == 1
    assert cli(f"{line} --out out")[0] == 0
    assert outcome("out") == undisturbed[0]


def test_a_cache_whose_every_file_is_cut_short(cli, line):
    assert cli(f"{line} --out first")[0] == 0
    for file in cache_dir().rglob("*"):
        if file.is_file():
            os.truncate(file, file.stat().st_size // 2)
    assert cli(f"{line} --out second")[0] == 0
    assert outcome("second") == outcome("first")


def test_a_cache_that_cannot_be_written(cli, line, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("FSBENCH_CACHE", "file/cache")
    code, _, error = cli(f"{line} --out out")
    assert code == 1
    assert "file/cache" in error
    assert "FSBENCH_CACHE" in error


def test_a_filled_cache_on_a_read_only_disk(cli, line):
    """Evaluation goes on. Training has a stage to lock there, and says so."""
    assert cli(f"{line} --out first")[0] == 0
    arguments = [sys.executable, "-c", READ_ONLY_CACHE, *line.split(), "--out", "second"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    if line.startswith("train"):
        assert (done.returncode, "FSBENCH_CACHE" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    else:
        assert outcome("second") == outcome("first")


def test_two_at_once_on_one_cache_and_one_folder(line, undisturbed):
    arguments = [sys.executable, "-m", "fsbench", *line.split(), "--out", "out"]
    for twin in [subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) for _ in range(2)]:
        error = twin.communicate()[1]
        assert twin.returncode == 0 or "Another process is training in out" in error
    assert outcome("out") == undisturbed[0]
