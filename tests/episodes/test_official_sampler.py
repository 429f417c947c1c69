"""The distributions of Meta-Dataset's own sampler, on six of its test splits."""

import json

import numpy as np
import pytest

from fsbench.episodes import ID_BYTES, Hierarchy, Pool, Sampler, parse_protocol

EPISODES = 20_000
CASES = ["dtd", "cu_birds", "fungi", "traffic_sign", "omniglot", "ilsvrc_2012"]


@pytest.mark.parametrize("name", CASES)
def test_distributions_match(reference, name):
    cases = json.loads((reference / "meta_dataset_sampler.json").read_text())["specs"]
    assert sorted(cases) == sorted(CASES)
    case = cases[name]
    sizes = tuple(case["images_per_class"])
    names = tuple(f"{number:04}" for number in range(len(sizes)))
    groups = case.get("groups") or case.get("eligible_node_spans") or []
    children = {f"node {number}": [names[each] for each in group] for number, group in enumerate(groups)}
    pool = Pool(
        names,
        sizes,
        np.zeros((sum(sizes), ID_BYTES), np.uint8),
        Hierarchy(case["class_sampling"], children) if groups else None,
    )
    sampler = Sampler(pool, parse_protocol("meta-dataset"))

    random, appearances = np.random.RandomState(0), np.zeros(len(sizes))
    ours = {statistic: [] for statistic in case["histograms"]}
    for episode in map(sampler.episode, range(EPISODES)):
        shots = np.bincount(episode.support_labels).tolist()
        appearances[episode.classes] += 1
        ours["ways"].append(episode.ways)
        ours["query_per_class"].append(len(episode.query) // episode.ways)
        ours["support_size"].append(sum(shots))
        ours["shots_random_class"].append(shots[random.randint(episode.ways)])
        ours["min_shots"].append(min(shots))
        ours["max_shots"].append(max(shots))
        ours["shots_per_class"] += shots

    for statistic, histogram in case["histograms"].items():
        official = np.bincount(list(map(int, histogram)), list(histogram.values()), minlength=501).cumsum()
        found = np.bincount(ours[statistic], minlength=501).cumsum()
        gap = np.abs(official / official[-1] - found / found[-1]).max()
        assert gap < (0.03 if statistic == "shots_per_class" else 0.025), statistic
    for statistic, summary in case["summary"].items():
        tolerance = 4.5 * summary["sd"] * (2 / EPISODES) ** 0.5 + 0.001
        assert np.mean(ours[statistic]) == pytest.approx(summary["mean"], abs=tolerance), statistic
    official = np.array(case["episodes_per_class"])
    assert (np.abs(appearances - official) < 5 * np.sqrt(2 * official * (1 - official / EPISODES))).all()
