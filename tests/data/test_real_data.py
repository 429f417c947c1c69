import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import hypergeom

from fsbench import FsbenchError
from fsbench.data import DATASETS, benchmarks, load_dataset
from fsbench.data.decode import image_id
from fsbench.episodes import Sampler, episode_hash, parse_protocol

PINNED = [(benchmark, name) for benchmark in benchmarks().values() for name in benchmark.hashes]


@pytest.mark.parametrize(("benchmark_file", "name"), PINNED, ids=[name for _, name in PINNED])
def test_pinned_episodes(request, benchmark_file, name):
    if name != "digits":
        request.getfixturevalue("real_data")
    data = load_dataset(name)
    assert (data.status, data.pool.fingerprint) == ("complete", DATASETS[name].fingerprint("test", "complete"))
    for protocol in benchmark_file.protocols:
        episodes = Sampler(data.pool, parse_protocol(protocol), benchmark_file.seed).episodes(2000)
        for count in 600, benchmark_file.episodes:
            assert episode_hash(data.pool, episodes[:count]) == benchmark_file.pinned_hash(name, protocol, count)


def test_omniglot_file_numbers_give_the_classes(real_data):
    order = DATASETS["omniglot"].origin.numbered()
    for file in (real_data / "omniglot").glob("*.parquet"):
        table = pq.ParquetFile(file)
        names = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"]["label"]["names"]
        assert all(order[int(row["image"]["path"][:4]) - 1] == names[row["label"]] for row in table.read().to_pylist())


def test_cifar100_by_its_path_needs_a_label_column(real_data):
    with pytest.raises(FsbenchError, match="'fine_label', 'coarse_label'"):
        load_dataset(real_data / "cifar100")


def test_frames_of_one_sign_meet_only_by_chance(real_data):
    """GTSRB stores each sign's frames together. Reading them in order would put them in both support and query."""
    pool = load_dataset("traffic_sign").pool
    rows = pq.ParquetFile(next((real_data / "traffic_sign").glob("*.parquet"))).read().to_pylist()
    stored = [(row["label"], row["track_id"]) for row in rows]
    track_of = {image_id(row["image"]["bytes"]): track for row, track in zip(rows, stored, strict=True)}
    tracks, frames = [track_of[each.tobytes()] for each in pool.ids], Counter(stored)
    size, shots, queries = pool.sizes[0], 5, 15

    def met(support, query):
        return np.mean([track in set(support) for track in query])

    alone = hypergeom.pmf(0, size - 1, np.array([frames[track] - 1 for track in tracks]), shots)
    chance = 1 - alone.mean()
    episodes = Sampler(pool, parse_protocol("5w5s")).episodes(2000)
    shares = [met(*([tracks[row] for row in part] for part in (each.support, each.query))) for each in episodes]
    assert abs(np.mean(shares) - chance) < 3 * np.std(shares) / np.sqrt(len(shares))

    # The same measure finds the fault: runs of 20 stored rows, divided at random.
    runs = np.arange(0, len(stored) - 20, 50)[:, None] + np.random.default_rng(0).permutation(shots + queries)
    faulty = [met([stored[row] for row in run[:shots]], [stored[row] for row in run[shots:]]) for run in runs]
    assert np.mean(faulty) > 3 * chance
