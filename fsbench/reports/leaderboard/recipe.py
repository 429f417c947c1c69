"""How to get a result again, read from its record."""

from fsbench.hub import SCHEME, HubPath
from fsbench.reports.leaderboard.rules import Entry
from fsbench.reports.names import STOCK, assignment, has_random_weights, has_stock_weights
from fsbench.results import Result
from fsbench.results.record import RANDOM
from fsbench.text import shell_command


def public_checkpoint(result: Result) -> str | None:
    """The `--checkpoint` with which anyone gets the weights, if there is one."""
    weights = result.weights
    if weights.source.startswith(SCHEME) and not has_stock_weights(result):
        remote = HubPath.parse(weights.source)
        return str(HubPath(remote.repo, weights.revision, remote.path))
    return RANDOM if has_random_weights(result) else None


def commands(entry: Entry) -> list[str]:
    """Shell commands. Weights that were never published have to be trained first."""
    result, training = entry.result, entry.result.weights.training
    checkpoint, lines = public_checkpoint(result), []
    if not checkpoint and training:
        checkpoint = f"runs/{result.weights.source}"
        options = {
            "method": training.method,
            "backbone": result.backbone,
            "dataset": training.dataset,
            "protocol": training.protocol,
            "preset": training.preset,
            "init": "pretrained" if training.init.startswith(STOCK) else training.init,
            "image-size": training.image_size,
            "pipeline": training.pipeline,
            "max-steps": training.max_steps,
            "seed": training.seed,
            "out": checkpoint,
        }
        modifications = [("set", assignment(key, value)) for key, value in training.settings.items()]
        lines = [shell_command("train", [*options.items(), *modifications])]
    elif not checkpoint and not has_stock_weights(result):
        checkpoint = result.weights.source
    options = {
        "method": result.method,
        "backbone": result.backbone,
        "checkpoint": checkpoint,
        "stage": training.stage if training else None,
        "benchmark": entry.benchmark.name,
        "dataset": result.dataset,
        "protocol": result.protocol,
        "episodes": result.episodes,
        "method-seed": result.method_seed or None,
        "image-size": result.image_size,
        "pipeline": result.pipeline,
        "precision": result.precision,
    }
    changed = [
        ("set", assignment(key, value)) for key, value in result.settings.items() if key in result.changed_settings
    ]
    seen = " --allow-seen-classes" if result.data.seen_classes else ""
    return [*lines, shell_command("run", [*options.items(), *changed]) + seen]
