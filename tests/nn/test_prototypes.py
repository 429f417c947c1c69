import torch

import fsbench
from tests.helpers import noise


def test_class_means_take_any_shots_and_shapes():
    features, labels = noise(2, 5, 3, 4), torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 1]])
    expected = torch.stack(
        [torch.stack([x[y == label].mean(0) for label in (0, 1)]) for x, y in zip(features, labels, strict=True)]
    )
    torch.testing.assert_close(fsbench.class_means(features, fsbench.Support(features, labels, 2)), expected)
    torch.testing.assert_close(
        fsbench.class_means(features[0], fsbench.Support(features[0], labels[0], 2)), expected[0]
    )


def test_metrics_equal_their_definitions():
    x, p = noise(6, 8) + 100, noise(3, 8, seed=1) + 100
    torch.testing.assert_close(fsbench.euclidean(x, p), -(x[:, None] - p).square().sum(-1), atol=1e-4, rtol=0)
    torch.testing.assert_close(fsbench.scaled_cosine(x, p), 10 * torch.cosine_similarity(x[:, None], p, -1))


def test_a_pass_of_minibatches_holds_each_image_once_with_its_label():
    support = fsbench.Support(torch.arange(10.0)[:, None], torch.arange(10), 10)
    inputs, labels = zip(*support.minibatches(4), strict=True)
    assert list(map(len, labels)) == [4, 4, 2]
    assert torch.cat(inputs)[:, 0].tolist() == torch.cat(labels).tolist() != list(range(10))
    assert sorted(torch.cat(labels).tolist()) == list(range(10))
