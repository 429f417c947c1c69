import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fsbench import FsbenchError
from fsbench.data import load_dataset
from fsbench.storage import cache_dir
from tests.data import make
from tests.data.make import content, encoded, noise, samples, write

WRITERS = {
    "folders": make.folders,
    "csv": make.csv_list,
    "parquet": lambda root, rows: make.parquet(root / "set.parquet", rows),
    "records": make.records,
}


@pytest.mark.parametrize("form", WRITERS)
def test_an_index_is_built_once_and_is_never_stale(tmp_path, form, hashed):
    def bitmap(seed):
        return "dog", "extra.bmp", encoded(noise(seed), "BMP")

    for step, rows in enumerate([samples(), [*samples(), bitmap(1)], [*samples(), bitmap(2)], samples()[1:]]):
        times = {path: path.stat().st_mtime_ns for path in (tmp_path / "set").rglob("*")}
        source = WRITERS[form](tmp_path / "set", rows)
        for path, time in times.items():  # as `cp -p` and `rsync -t` leave them
            os.utime(path, ns=(time, time))
        if step == 3:
            for gone in [*(tmp_path / "set").rglob("extra.bmp"), *(tmp_path / "set").rglob("0-0.png")]:
                gone.unlink()
        expected = content(load_dataset(make.folders(tmp_path / str(step), rows)))
        assert content(load_dataset(source)) == expected
        hashed.clear()
        assert content(load_dataset(source)) == expected
        assert not hashed
    assert len(list(cache_dir().rglob("*.pack"))) == (3 if form == "parquet" else 0)


def test_a_repeated_shard_is_indexed_once(tmp_path, hashed):
    for name in "ab":
        make.parquet(tmp_path / f"{name}.parquet", samples())
    assert [load_dataset(tmp_path).duplicates for _ in range(2)] == [20, 20]
    assert len(hashed) == 40


@pytest.mark.parametrize("change", ["add", "remove", "relabel"])
def test_a_new_listing_alone_renews_the_index(tmp_path, change):
    root = make.folders(tmp_path, samples())
    load_dataset(root)
    if change == "add":
        write(root / "dog/new.png", encoded(noise(5)))
    elif change == "remove":
        (root / "dog/2-0.png").unlink()
    else:
        (root / "dog").rename(root / "hound")
    pool = load_dataset(root).pool
    assert (pool.classes[2], pool.sizes[2]) == {"add": ("dog", 5), "remove": ("dog", 3)}.get(change, ("hound", 4))


@pytest.mark.parametrize("pattern", ["index.npz", "*.pack"])
@pytest.mark.parametrize("damage", ["cut", "flip", "delete"])
def test_a_damaged_cache_is_rebuilt(tmp_path, pattern, damage):
    file = make.parquet(tmp_path / "set.parquet", samples())
    data = load_dataset(file)
    expected, cached = content(data), next(cache_dir().rglob(pattern))
    stored = bytearray(cached.read_bytes())
    stored[max(stored.find(data.pool.ids[3].tobytes()), 40)] ^= 1
    cached.unlink()
    if damage != "delete":
        write(cached, stored[:100] if damage == "cut" else stored)
    assert content(load_dataset(file)) == expected


def test_a_file_that_changes_during_a_run_is_noticed(tmp_path):
    data = load_dataset(make.folders(tmp_path, samples()))
    write(tmp_path / "dog/2-0.png", encoded(noise(5)))
    with pytest.raises(FsbenchError, match=r"2-0\.png has changed"):
        content(data)


def test_concurrent_loads_index_once_and_read_safely(tmp_path, clean, hashed):
    file = make.parquet(tmp_path / "set.parquet", samples())
    hashed.clear()
    with ThreadPoolExecutor(4) as threads:
        loaded = list(threads.map(load_dataset, [file] * 4))
        shared = pickle.loads(pickle.dumps(loaded[0]))
        assert list(threads.map(content, loaded + [shared] * 4)) == [clean] * 8
    assert len(hashed) == 20


SCRIPT = """
import sys
from fsbench import FsbenchError
from fsbench.data import load_dataset, scan

print("started")
scan.SERIAL_SECONDS = 0
for source in sys.argv[1:]:
    try:
        print(load_dataset(source).pool.fingerprint)
    except FsbenchError as error:
        print("refused" if "cut short" in str(error) else error)
print([name for name in ("torch", "datasets", "sklearn", "joblib") if name in sys.modules])
"""


def test_parallel_indexing_in_a_script_without_a_main_guard(tmp_path):
    sources = [WRITERS[form](tmp_path / form, samples()) for form in WRITERS]
    damaged = write(make.records(tmp_path / "damaged", samples()) / "3.tfrecords", b"short").parent
    expected = load_dataset(make.folders(tmp_path / "serial", samples())).pool.fingerprint
    load_dataset("digits")
    script = write(tmp_path / "script.py", SCRIPT)
    done = subprocess.run([sys.executable, script, *sources, damaged, "digits"], capture_output=True, text=True)
    lines = ["started", *[expected] * 4, "refused", load_dataset("digits").pool.fingerprint, "['joblib']"]
    assert (done.stdout.splitlines(), done.stderr) == (lines, "")
