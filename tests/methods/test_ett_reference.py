"""eTT against one episode run through the authors' code."""

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import fsbench
from fsbench.backbones import Runtime, view
from fsbench.evaluation import build_model
from fsbench_methods import ett


@pytest.mark.parametrize("runtime", [Runtime(), Runtime.choose("cpu", "fp32")], ids=["plain", "tuned"])
def test_ett_equals_the_authors_code(reference, runtime, monkeypatch):
    episode = load_file(reference / "ett_episode.safetensors")
    weights = fsbench.load_backbone("vit_small", image_size=96)
    model = view(build_model(ett.ETT(), weights, runtime))
    support, queries = (
        weights.pipeline.normalise(episode[f"{part}_images"].movedim(1, -1)) for part in ("support", "query")
    )

    def start_as_they_did(layer):
        for name in ("bottleneck_in", "bottleneck_out", "projector"):
            if layer.weight.shape == episode[f"init.{name}.weight"].shape:
                layer.load_state_dict({part: episode[f"init.{name}.{part}"] for part in ("weight", "bias")})

    def record(owner, name):
        original, values = getattr(owner, name), []
        monkeypatch.setattr(owner, name, lambda *args: values.append(original(*args)) or values[-1])
        return values

    monkeypatch.setattr(nn.Linear, "reset_parameters", start_as_they_did)
    anchors = record(ett.ETT, "anchor")
    support_losses = record(fsbench, "support_loss")
    regularisers = record(ett.PrototypicalRegulariser, "forward")
    logits = ett.ETT().adapt(model, fsbench.Support(support, episode["support_labels"], ways=5))(queries)

    for name, found, tolerance in [
        ("initial_prefix", anchors[0], 1e-4),
        ("ce_loss", torch.stack(support_losses), 1e-4),
        ("pr_loss", torch.stack(regularisers), 1e-4),
        ("query_logits", logits, 1e-3),
    ]:
        torch.testing.assert_close(found, episode[f"expected.{name}"], atol=tolerance, rtol=0)
