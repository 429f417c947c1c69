"""Stored features and results are reused exactly when nothing that decides them has changed."""

import os
from pathlib import Path

import pytest
from PIL import Image
from sklearn.datasets import load_digits

import fsbench
from fsbench.backbones import save_checkpoint
from fsbench.evaluation.features import FeatureTable
from fsbench.storage import cache_dir
from tests.helpers import run_tiny, write_method

PROTONET = "return fsbench.nearest_centroid(support)"


@pytest.fixture
def encoded(monkeypatch):
    """A function that runs something and says how many images it had to encode."""
    counts, compute = [], FeatureTable._compute
    monkeypatch.setattr(FeatureTable, "_compute", lambda self, rows: counts.append(len(rows)) or compute(self, rows))

    def count(*arguments, **options):
        counts.clear()
        run_tiny(*arguments, **options)
        return sum(counts)

    return count


def test_features_are_shared_between_methods_and_runs(encoded):
    assert 0 < encoded("protonet") <= 4 * 15
    assert encoded("lt_ncc", settings={"steps": 1}) == 0
    assert encoded("protonet", force=True) > 0


CHANGES = [
    {"pipeline": "ett"},
    {"image_size": 48},
    {"precision": "bf16"},
    {"backbone": "test_vit2"},
    {"settings": {"backbone.pool": "mean"}},
]


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_a_change_to_the_inputs_makes_new_features_and_a_new_result(encoded, change):
    first = encoded(precision="fp32", out="results")
    assert encoded(**{"precision": "fp32"} | change, out="results") == first
    assert len(list(Path("results").glob("*.json"))) == 2


def test_other_weights_in_the_same_folder_make_new_features(encoded):
    weights = fsbench.load_backbone("test_vit", "random", image_size=32)
    state = weights.backbone.net.state_dict()
    for shift in (0, 1):
        save_checkpoint(Path("mine"), weights.config, state | {"norm.bias": state["norm.bias"] + shift}, {})
        assert encoded(checkpoint="mine", out="results") > 0


def test_an_edited_image_alone_is_encoded_again(encoded):
    digits = (load_digits().images * 15).astype("uint8")
    for number in range(15):
        Path(f"mine/{number % 3}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(digits[number]).save(f"mine/{number % 3}/{number}.png")
    assert encoded(dataset="mine") == 15
    Image.fromarray(digits[99]).save("mine/0/0.png")
    assert encoded(dataset="mine") == 1


def test_an_edited_encode_makes_new_features(encoded):
    for power in (1, 3):
        file = write_method(
            "mine", PROTONET, body=f"def encode(self, model, images):\n    return model(images) ** {power}"
        )
        assert encoded(file) > 0
        assert encoded(file) == 0


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"method_seed": 1}, {"episodes": 5}, {"settings": {"metric": "euclidean"}}], ids=str
)
def test_a_different_run_gets_a_file_of_its_own(change):
    (first,) = run_tiny(out="results")
    run_tiny(out="results", **change)
    assert len(list(Path("results").glob("*.json"))) == 2
    assert run_tiny(out="results") == [first]


@pytest.mark.parametrize("top", ["from helper import SIGN", ""], ids=["at the top", "in a function"])
def test_editing_a_module_that_the_method_imports_gives_a_new_result(top):
    adapt = (
        "from helper import SIGN\n" * (not top)
        + "head = fsbench.nearest_centroid(support)\nreturn lambda q: SIGN * head(q)"
    )
    file = write_method("mine", adapt, top=top)
    Path("helper.py").write_text("from deeper import SIGN")
    accuracies = []
    for value in ("1", "-1"):
        Path("deeper.py").write_text(f"SIGN = {value}")
        accuracies.append(run_tiny(file, out="results")[0].accuracy)
    assert accuracies[0] > accuracies[1]


def test_a_comment_is_not_a_change():
    (before,), (after,) = (
        run_tiny(write_method("mine", PROTONET + comment)) for comment in ("", "  # as in the paper")
    )
    assert before.key == after.key


def test_damaged_cache_entries_and_results_are_rebuilt():
    (first,) = run_tiny(out="results")
    for file in [*cache_dir("features").rglob("*.safetensors"), *cache_dir("answers").iterdir()]:
        content = file.read_bytes()
        file.write_bytes(content[:-40] + bytes(byte ^ 1 for byte in content[-40:]))
    os.truncate(Path("results") / first.file_name, 100)
    (second,) = run_tiny(out="results")
    assert (second.episode_accuracies, second.audit) == (first.episode_accuracies, first.audit)
    assert fsbench.Result.load(Path("results") / first.file_name) == second


def test_the_cache_keeps_under_its_cap(encoded, monkeypatch):
    encoded()
    size = sum(file.stat().st_size for file in cache_dir("features").rglob("*.safetensors"))
    monkeypatch.setenv("FSBENCH_CACHE_GB", str(1.5 * size / 2**30))
    encoded(pipeline="ett")
    assert encoded(pipeline="ett") == 0
    assert encoded() > 0
