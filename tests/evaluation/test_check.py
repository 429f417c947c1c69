import importlib
from importlib.resources import files

import pytest

import fsbench
from tests.helpers import write_method

BUILT_IN = sorted(
    file.name.removesuffix(".py")
    for package in ("fsbench_methods", "fsbench_baselines")
    for file in files(package).iterdir()
    if file.name.endswith(".py") and not file.name.startswith("_")
)


def broken_rules(method):
    return {finding.rule: finding.fault for finding in fsbench.check(method) if finding.fault}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_registered_method_keeps_the_rules(name):
    assert broken_rules(name) == {}


CENTRED = "head = fsbench.nearest_centroid(support)\nreturn lambda queries: head(queries - queries.mean(0))"
FAULTS = {
    "remembers every episode": (
        {"top": "seen = []"},
        "seen.append(support.inputs.mean(0))\nmean = torch.stack(seen).mean(0)\n"
        "return fsbench.nearest_centroid(support, lambda x: x - mean)",
        "carries no state between episodes",
    ),
    "remembers the first episode": (
        {"body": "memory = {}"},
        "mean = self.memory.setdefault('mean', support.inputs.mean(0))\n"
        "return fsbench.nearest_centroid(support, lambda x: x - mean)",
        "carries no state between episodes",
    ),
    "centres the queries": ({}, CENTRED, "predicts each query on its own"),
    "centres the queries, and masks a class": (
        {},
        CENTRED + ".index_fill(1, torch.tensor(0), -1e9)",
        "predicts each query on its own",
    ),
    "centres the queries, and gives only its choices": (
        {},
        "head = fsbench.nearest_centroid(support, metric=fsbench.euclidean)\n"
        "shift = lambda queries: queries - queries.mean(0) + support.inputs.mean(0)\n"
        "return lambda queries: torch.eye(support.ways)[head(shift(queries)).argmax(1)]",
        "predicts each query on its own",
    ),
    "normalises the queries as a batch": (
        {"kind": "ImageMethod"},
        "return fsbench.nearest_centroid(support, model.train())",
        "predicts each query on its own",
    ),
    "forgets to return": ({}, "fsbench.nearest_centroid(support)", "handles one shot"),
    "centres its features": (
        {"body": "def encode(self, model, images):\n    return model(images) - 0.1 * model(images).mean(0)"},
        "return fsbench.nearest_centroid(support)",
        "encodes each image on its own",
    ),
    "edits the backbone": (
        {"kind": "ImageMethod"},
        "model.net.norm.bias.data.fill_(0.1)\nreturn fsbench.nearest_centroid(support, model)",
        "leaves the backbone unchanged",
    ),
    "returns NaN": (
        {},
        "return lambda queries: queries[:, : support.ways] * torch.nan",
        "handles variable ways and shots",
    ),
    "assumes equal shots": (
        {},
        "return lambda queries: queries @ support.inputs.view(support.ways, -1, 32).mean(1).T",
        "handles variable ways and shots",
    ),
    "needs two shots": (
        {},
        "spread = (support.inputs - fsbench.class_means(support.inputs, support)[support.labels]).norm()\n"
        "return fsbench.nearest_centroid(support, lambda x: x / spread)",
        "handles one shot",
    ),
    "has its own randomness": (
        {"top": "import os"},
        "return lambda queries: queries[:, : support.ways] + int.from_bytes(os.urandom(4)) / 2**32",
        "gives the same result for the same seed",
    ),
    "mixes the episodes of a batch": (
        {"body": "batched = True"},
        "mean = support.inputs.flatten(0, -2).mean(0)\nreturn fsbench.nearest_centroid(support, lambda x: x - mean)",
        "treats each episode of a batch on its own",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_method_fails(fault):
    options, adapt, rule = FAULTS[fault]
    assert rule in broken_rules(write_method("faulty", adapt, **options))


def test_a_transductive_method_may_use_the_other_queries():
    assert broken_rules(write_method("honest", CENTRED, body="transductive = True")) == {}


def test_a_method_may_draw_random_numbers_for_its_queries():
    adapt = "head = fsbench.nearest_centroid(support)\nreturn lambda queries: head(queries + torch.rand(queries.shape))"
    assert broken_rules(write_method("noisy", adapt)) == {}


def test_state_at_the_top_of_an_imported_module_is_found(monkeypatch):
    adapt = "mean = memory.setdefault(support.inputs.shape[1], support.inputs.mean(0))\n"
    write_method("hoarder", adapt + "return fsbench.nearest_centroid(support, lambda x: x - mean)", top="memory = {}")
    monkeypatch.syspath_prepend(".")
    assert "carries no state between episodes" in broken_rules(importlib.import_module("hoarder").Mine)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("version = '1.1'", "Mine.version cannot be"),
        ("uncounted = ('solver')", "Mine.uncounted cannot be"),
        ("def build(self, backbone):\n    pass", "build must return a module"),
        ("def build(self, backbone):\n    return backbone.width", r"AttributeError.*slip.py, line 8"),
    ],
)
def test_a_slip_in_the_class_is_named(body, message):
    with pytest.raises(fsbench.FsbenchError, match=message):
        fsbench.check(write_method("slip", "return fsbench.nearest_centroid(support)", body=body))


def test_a_crash_names_its_line():
    faults = broken_rules(write_method("crash", "return support.queries"))
    assert faults["handles one shot"].endswith("has no attribute 'queries' (crash.py, line 9)")
