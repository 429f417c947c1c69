"""What a record says of its method and weights, held against the method and the weights themselves."""

from collections.abc import Sequence
from pathlib import Path

from fsbench.backbones import Weights
from fsbench.backbones.catalog import find_architecture
from fsbench.errors import FsbenchError
from fsbench.evaluation.audit import count_cost
from fsbench.evaluation.model import require_stages
from fsbench.method import Method, find_method, settings_of
from fsbench.reports.names import assignment, has_random_weights, has_stock_weights
from fsbench.reports.rows import episode_macs
from fsbench.results import Result

COST_MARGIN = 1.1
"""Library versions may count a little differently."""


def checked_method(result: Result, file: Path | None) -> Method:
    """The method in `file`. Raises if the record misstates anything that can be known without loading weights."""
    if file is None:
        raise FsbenchError(f"The checkout has no methods/{result.method}.py. `fsbench submit` puts it there.")
    method = find_method(file)
    if method.version != result.method_version:
        raise FsbenchError(
            f"It is from version {result.method_version} of {result.method}, but {file.name} is at version "
            f"{method.version}. Run it again."
        )
    if method.transductive != result.transductive:
        raise FsbenchError(f"It and {file.name} disagree on whether the method is transductive. Run it again.")
    for key, default in settings_of(method).items():
        if key not in result.changed_settings and (value := result.settings.get(key, default)) != default:
            raise FsbenchError(f"Its {assignment(key, value)} is not the default that it claims to be. Run it again.")
    declared = result.weights.pretraining
    if has_stock_weights(result) and declared != (known := find_architecture(result.backbone).pretraining):
        raise FsbenchError(f"It gives the pre-training of {result.backbone} as {declared}, not {known}. Run it again.")
    if has_stock_weights(result) or has_random_weights(result):
        require_stages(method, [], result.backbone)
        _require_label(result, method, [])
    return method


def check_weights(result: Result, method: Method, weights: Weights, classes: Sequence[str]) -> None:
    """Raises if the record misstates what the weights tell. `classes` are the test classes."""
    if (weights.info.pretraining, weights.info.training) != (result.weights.pretraining, result.weights.training):
        raise FsbenchError(
            f"The weights {weights.info.source} were not trained as the result says. "
            f"Its own are {result.weights.source}."
        )
    if hidden := set(weights.config.seen(classes)) - set(result.data.seen_classes):
        raise FsbenchError(f"It does not say that its weights were trained on {len(hidden)} of its test classes.")
    _require_label(result, method, weights.config.stages)
    recorded, counted = episode_macs(result.audit), episode_macs(count_cost(method, weights))
    if counted > COST_MARGIN * recorded:
        raise FsbenchError(f"It understates its cost: {recorded / 1e9:.3g} GMACs for {counted / 1e9:.3g}.")


def is_same_code(result: Result, method: Method) -> bool:
    return method.source is not None and method.source.hash == result.method_hash


def _require_label(result: Result, method: Method, stages: Sequence[str]) -> None:
    if result.label != (label := method.label(stages) or result.method):
        raise FsbenchError(f"With these weights the method is called {label}, not {result.label}. Run it again.")
