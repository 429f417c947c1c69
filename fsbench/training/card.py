"""A checkpoint's model card."""

import json
from pathlib import Path

from huggingface_hub import ModelCardData
from tabulate import tabulate

from fsbench.backbones import CheckpointConfig
from fsbench.storage import write_text
from fsbench.text import markdown

CARD = "README.md"


def write_card(folder: Path, config: CheckpointConfig) -> None:
    """Write the card, unless there is one, which its owner may have edited."""
    if (folder / CARD).exists():
        return
    training = config.training
    facts = {
        "Backbone": config.architecture + "".join(f", {key}={value}" for key, value in config.options.items()),
        "Input": f"{config.image_size} pixels, pipeline {config.pipeline}",
        "Pre-training data": config.pretraining,
        "Stages": ", ".join(config.stages) or "none",
    }
    if training:
        facts |= {
            "Method": training.method,
            "Trained on": f"the train split of {training.dataset}",
            "Preset": training.preset + ", modified" * training.modified,
            "Started from": training.init,
            "Seed": str(training.seed),
        }
    metadata = ModelCardData(library_name="fsbench", pipeline_tag="image-classification", tags=["few-shot-learning"])
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {markdown(config.architecture)} for few-shot image classification",
        tabulate([(key, markdown(value)) for key, value in facts.items()], ["", ""], "github", disable_numparse=True),
        "Pass this folder, or its `hf://OWNER/REPO` address, to `fsbench run --checkpoint`.",
    ]
    if config.training_classes:
        names = ", ".join(map(markdown, config.training_classes))
        sections += ["## Training classes", "Accuracy on these classes is not few-shot accuracy.", names]
    if config.recipe:
        sections += ["## Recipe", f"```json\n{json.dumps(config.recipe, indent=1)}\n```"]
    write_text(folder / CARD, "\n\n".join(sections) + "\n")
