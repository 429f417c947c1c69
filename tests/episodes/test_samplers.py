from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsbench import FsbenchError
from fsbench.episodes import ID_BYTES, Hierarchy, Pool, Sampler, describe_episode, episode_hash, parse_protocol
from fsbench.episodes.protocols import variable_counts

PROTOCOLS = ["5w1s", "3w4s2q", "meta-dataset", "meta-dataset-5shot", "meta-dataset-5w1s"]
MODES = ["uniform", "bilevel", "dag"]


def hierarchy(mode, names):
    """Two alphabets; or a graph in which two overlapping nodes and their root are eligible."""
    if mode == "bilevel":
        return Hierarchy("bilevel", {"a": names[:5], "b": names[5:]})
    children = {"root": ["x", "y", "small"], "x": names[:6], "y": names[4:], "small": names[:2]}
    return Hierarchy("dag", children) if mode == "dag" else None


def make_pool(sizes, mode="uniform", shuffle=None):
    names = [f"class {number:03}" for number in range(len(sizes))]
    labels = np.arange(len(sizes)).repeat(sizes)
    ids = np.random.RandomState(0).randint(0, 256, (len(labels), ID_BYTES), dtype=np.uint8)
    if shuffle is None:
        return replace(Pool.sort(names, labels, ids)[0], hierarchy=hierarchy(mode, names))
    random = np.random.RandomState(shuffle)
    rows, renumber = random.permutation(len(labels)), random.permutation(len(names))
    renamed = [names[each] for each in np.argsort(renumber)]
    return replace(Pool.sort(renamed, renumber[labels[rows]], ids[rows])[0], hierarchy=hierarchy(mode, names))


def class_sizes(protocol):
    least = parse_protocol(protocol).min_images
    return st.lists(st.integers(least, least + 6) | st.integers(least, 400), min_size=10, max_size=70)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(data=st.data(), seed=st.integers(0, 2**63), index=st.integers(0, 10**6))
def test_every_episode_is_within_bounds(protocol, mode, data, seed, index):
    pool = make_pool(data.draw(class_sizes(protocol)), mode)
    episode = Sampler(pool, parse_protocol(protocol), seed).episode(index)
    shots, queries = np.bincount(episode.support_labels), np.bincount(episode.query_labels)
    sizes = np.array(pool.sizes)[episode.classes]

    assert len(set(episode.rows)) == len(episode.rows)
    assert len(set(episode.classes)) == episode.ways == len(shots) == len(queries)
    assert (pool.labels[episode.support] == np.array(episode.classes)[episode.support_labels]).all()
    assert (pool.labels[episode.query] == np.array(episode.classes)[episode.query_labels]).all()
    ways, allowed_shots, expected_queries = {
        "5w1s": ([5], [1], 15),
        "3w4s2q": ([3], [4], 2),
        "meta-dataset": (range(5, 51), range(1, 501), min(10, sizes.min() // 2)),
        "meta-dataset-5shot": (range(5, 51), [5], min(10, sizes.min() - 5)),
        "meta-dataset-5w1s": ([5], [1], min(10, sizes.min() // 2)),
    }[protocol]
    assert episode.ways in ways
    assert set(shots) <= set(allowed_shots)
    assert shots.sum() <= 500
    assert set(queries) == {expected_queries}

    if protocol.startswith("meta") and mode != "uniform":
        names = {pool.classes[each] for each in episode.classes}
        spans = [span for node in pool.hierarchy.children if names <= (span := pool.hierarchy.leaves(node))]
        assert spans
        assert mode == "bilevel" or episode.ways in [min(len(span), max(ways)) for span in spans]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(data=st.data(), shuffle=st.integers(0, 1000))
def test_episodes_depend_on_neither_row_order_nor_count(protocol, mode, data, shuffle):
    sizes = data.draw(class_sizes(protocol))
    tidy, shuffled = make_pool(sizes, mode), make_pool(sizes, mode, shuffle)
    few, many = (
        Sampler(tidy, parse_protocol(protocol)).episodes(2),
        Sampler(shuffled, parse_protocol(protocol)).episodes(4),
    )
    assert describe_episode(tidy, few[1]) == describe_episode(shuffled, many[1])
    assert episode_hash(tidy, few) == episode_hash(shuffled, many[:2]) != episode_hash(shuffled, many[2:])


PINNED = {
    ("5w1s", "uniform"): "fa3d7fba705f75d799d601662d5083bf",
    ("3w4s2q", "uniform"): "c548a65901e64b46a7f75b690bc6f1b2",
    ("meta-dataset", "uniform"): "867df30ccb0d64efe55eee0dfcd57e43",
    ("meta-dataset", "bilevel"): "65a9c06699c5aee7c4134d6ff35869f8",
    ("meta-dataset", "dag"): "be0328213611a5d718375126bf4275c5",
    ("meta-dataset-5shot", "bilevel"): "b621e9e15916c78530ad58149a74da14",
    ("meta-dataset-5w1s", "dag"): "4b5fb7b77c3a1b467b6f0c86793cd861",
}


@pytest.mark.parametrize(("protocol", "mode"), PINNED)
def test_episodes_have_not_drifted(protocol, mode):
    pool = make_pool(range(20, 200, 3), mode)
    assert episode_hash(pool, Sampler(pool, parse_protocol(protocol), seed=1).episodes(50)) == PINNED[protocol, mode]


def test_shots_of_a_worked_example():
    assert variable_counts([7, 30, 200, 200, 45], 0.5, [0, 0, 0.5, -0.5, 0]) == ([2, 8, 85, 31, 12], 3)


def test_order_reveals_no_label():
    episodes = Sampler(make_pool([20] * 5), parse_protocol("5w1s")).episodes(2000)
    for firsts in ([each.query_labels[0] for each in episodes], [each.classes[0] for each in episodes]):
        assert np.bincount(firsts) == pytest.approx([400] * 5, abs=70)


def test_copies_count_once_within_a_class_but_stay_across_classes():
    ids = np.array([[1], [1], [2], [1]], np.uint8).repeat(ID_BYTES, 1)
    pool, _ = Pool.sort(["b", "a", "empty"], np.array([0, 0, 0, 1]), ids)
    assert (pool.classes, pool.sizes) == (("a", "b"), (1, 2))


@pytest.mark.parametrize(
    ("sizes", "mode", "protocol", "message"),
    [
        ([20] * 4, "uniform", "5w5s", "needs 5 classes, but the split has 4"),
        ([20, 19, 20, 20, 20], "uniform", "5w5s", "'class 001' has 19"),
        ([9, 9, 1, 9, 9], "uniform", "meta-dataset", "'class 002' has 1"),
        ([9, 9, 5, 9, 9], "uniform", "meta-dataset-5shot", "'class 002' has 5"),
        ([9] * 8, "bilevel", "meta-dataset", "alphabet 'b' has 3"),
    ],
)
def test_unusable_pools_are_refused_before_sampling(sizes, mode, protocol, message):
    with pytest.raises(FsbenchError, match=message):
        Sampler(make_pool(sizes, mode), parse_protocol(protocol))


def test_a_graph_without_an_eligible_node_is_refused():
    pool = make_pool([9] * 6)
    graph = Hierarchy("dag", {"x": pool.classes[:3], "y": pool.classes[3:]})
    with pytest.raises(FsbenchError, match="node of the class hierarchy"):
        Sampler(Pool(pool.classes, pool.sizes, pool.ids, graph), parse_protocol("meta-dataset"))
