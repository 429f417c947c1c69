import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsbench import FsbenchError
from fsbench.episodes import ID_BYTES, Pool, Sampler, episode_hash, parse_protocol


def sampler(sizes, protocol, seed=0):
    ids = np.random.RandomState(0).randint(0, 256, (sum(sizes), ID_BYTES), dtype=np.uint8)
    return Sampler(Pool(tuple(map(str, range(len(sizes)))), tuple(sizes), ids), parse_protocol(protocol), seed)


@given(st.lists(st.integers(5, 40), min_size=3, max_size=8), st.integers(0, 100))
def test_no_image_is_used_twice_and_episodes_last_while_they_can(sizes, seed):
    drawing = sampler(sizes, "3w2s3q-disjoint", seed)
    episodes, labels = drawing.episodes(600), drawing.pool.labels
    rows = np.concatenate([each.rows for each in episodes])
    assert len(set(rows)) == len(rows) == 15 * len(episodes)
    assert (sizes - np.bincount(labels[rows], minlength=len(sizes)) >= 5).sum() < 3
    for each in episodes:
        assert (labels[each.rows] == np.take(each.classes, [*each.support_labels, *each.query_labels])).all()


def test_an_episode_does_not_depend_on_how_many_are_drawn():
    drawing = sampler([120] * 7, "5w5s-disjoint")
    whole = drawing.episodes(600)
    assert drawing.protocol.name == "5w5s-disjoint"
    assert 6 <= len(whole) <= 8
    some = [*drawing.episodes(3), drawing.episode(3)]
    assert episode_hash(drawing.pool, some) == episode_hash(drawing.pool, whole[:4])
    with pytest.raises(FsbenchError, match=f"ends after {len(whole)}"):
        drawing.episode(8)
