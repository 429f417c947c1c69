"""Where a CPU's time goes at 224 pixels. The share in matrix products bounds what any other change could gain."""

from collections import Counter
from dataclasses import replace

import pytest
from torch.profiler import ProfilerActivity, profile, record_function

import fsbench
from fsbench.backbones import Runtime
from fsbench.episodes import Sampler, parse_protocol
from fsbench.evaluation import Evaluator, build_model
from tests.helpers import noise

KINDS = {
    "products": ("::mm", "::addmm", "::bmm", "convolution", "_linear_pointwise"),
    "fused attention": ("attention",),
    "GELU and norms": ("gelu", "_norm"),
}


@pytest.mark.parametrize(
    ("name", "backbone", "protocol"),
    [
        ("ett", "vit_small", "5w5s1q"),
        ("ett", "vit_small", "5w1s1q"),
        ("pmf", "vit_small", "5w2s1q"),
        ("ln_tune", "vit_small", "5w5s1q"),
        ("tsa", "resnet18", "5w5s1q"),
        ("protonet", "vit_small", "4w4s4q"),
        ("protonet", "resnet18", "4w4s4q"),
    ],
)
def test_products_take_most_of_the_time(name, backbone, protocol):
    """Two steps, with the passes before and after them. For `protonet`, the encoding."""
    method, weights, runtime = fsbench.find_method(name), fsbench.load_backbone(backbone), Runtime.choose("cpu")
    method = replace(method, steps=2) if hasattr(method, "steps") else method
    evaluator = Evaluator(method, build_model(method, weights, runtime), weights.pipeline, runtime)
    episode = Sampler(fsbench.load_dataset("digits").pool, parse_protocol(protocol)).episode(0)
    images = noise(len(episode.rows), 3, 224, 224)

    def work():
        evaluator.logits([episode], evaluator.encode(images)[None])

    work()  # the heap grows to its size
    with profile(activities=[ProfilerActivity.CPU]) as trace, record_function("Python"):
        work()
    spent = Counter()
    for event in trace.key_averages():
        kind = next((kind for kind, words in KINDS.items() if any(word in event.key for word in words)), "the rest")
        spent[kind] += event.self_cpu_time_total
    print(f"\n{name} {backbone} {protocol}:", ", ".join(f"{k} {v / spent.total():.0%}" for k, v in spent.most_common()))
    assert spent["products"] + spent["fused attention"] > spent.total() / 2
