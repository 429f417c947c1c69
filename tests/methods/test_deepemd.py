import numpy as np
import pytest
import torch
from PIL import Image
from scipy.optimize import linprog

import fsbench
from fsbench.evaluation.synthetic import synthetic_images
from fsbench_baselines._crops import grid_crops
from fsbench_baselines.deepemd import DeepEMD, emd_logits, transport
from tests.helpers import noise, tiny_episode, tiny_evaluator


def linear_programme(a, b, cost):
    n = len(a)
    sums = np.concatenate([np.kron(np.eye(n), np.ones(n)), np.kron(np.ones(n), np.eye(n))])
    return linprog(cost.ravel(), A_eq=sums, b_eq=np.concatenate([n * a / a.sum(), n * b / b.sum()])).x.reshape(n, n)


@pytest.mark.parametrize("n", [1, 2, 9, 13, 25])
def test_flows_equal_an_independent_solvers(n):
    random = np.random.RandomState(n)
    a, b, cost = random.rand(10, n) ** 4 + 1e-3, random.rand(10, n) + 1e-3, 2 * random.rand(10, n, n)
    flows = transport(*map(torch.from_numpy, (a, b, cost)))
    np.testing.assert_allclose(flows, [linear_programme(*each) for each in zip(a, b, cost, strict=True)], atol=1e-7)


def test_logits_follow_the_equations():
    queries, classes = noise(2, 4, 6).double() + 0.3, noise(3, 4, 6, seed=1).double() + 0.3
    for (q, c), logit in np.ndenumerate(emd_logits(queries, classes).numpy()):
        u, v = queries[q].numpy(), classes[c].numpy()
        similarity = np.corrcoef(u, v)[:4, 4:]
        flow = linear_programme(
            np.maximum(u @ v.mean(0), 0) + 1e-3, np.maximum(v @ u.mean(0), 0) + 1e-3, 1 - similarity
        )
        assert logit == pytest.approx(12.5 / 4 * (flow * similarity).sum(), abs=1e-6)


def test_grid_crops_are_centred_on_cells_and_clipped():
    ramp = Image.fromarray(np.tile(np.arange(60, dtype=np.uint8), (60, 1)))
    assert [crop.getextrema() for crop in grid_crops(ramp, 120, 3, ratio=2)[:3]] == [(0, 29), (10, 49), (30, 59)]


@pytest.mark.parametrize(
    ("settings", "nodes"),
    [({}, 13), ({"nodes": "sampling"}, 9), ({"nodes": "fcn"}, 16), ({"nodes": "fcn", "pyramid": True}, 29)],
)
def test_an_image_has_the_same_nodes_in_any_company(settings, nodes):
    evaluator = tiny_evaluator(DeepEMD(**settings))
    together = evaluator.inputs(synthetic_images(), [0, 1])
    assert together.shape == (2, nodes, 32)
    torch.testing.assert_close(evaluator.inputs(synthetic_images(), [1])[0], together[1], atol=1e-5, rtol=0)


@pytest.mark.parametrize("shots", [1, 3])
def test_the_structured_fc_is_fitted_above_one_shot(shots):
    def loss(passes):
        evaluator, episode = tiny_evaluator(DeepEMD(passes=passes)), tiny_episode(f"4w{shots}s")
        logits = evaluator.classifier(synthetic_images(), episode)(
            evaluator.inputs(synthetic_images(), episode.support)
        )
        return fsbench.episode_loss(logits, torch.from_numpy(episode.support_labels))

    assert loss(5) == loss(0) if shots == 1 else loss(5) < loss(0)
