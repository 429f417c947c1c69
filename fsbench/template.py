"""`fsbench new`: a working method to start from."""

import re
from pathlib import Path

from fsbench.errors import FsbenchError
from fsbench.plugins import method_loaders

TEMPLATE = '''"""Cite the paper here."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

import fsbench


@dataclass(frozen=True)
class {class_name}(fsbench.FeatureMethod):
    """Scores each class by its support images that are nearest to the query."""

    temperature: float = 0.05  # every field is a --set option

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        members = support.labels == torch.arange(support.ways, device=support.device)[:, None]  # [ways, S]

        def classify(queries: Tensor) -> Tensor:
            similarity = fsbench.cosine(queries, support.inputs) / self.temperature  # [Q, S]
            return similarity[:, None].where(members, -torch.inf).logsumexp(-1)  # [Q, ways]

        return classify
'''


def new_method(name: str | Path) -> Path:
    """Write `NAME.py`, never over an existing file."""
    file = Path(str(name).removesuffix(".py") + ".py").expanduser()
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", file.stem):
        raise FsbenchError(
            f"{file.stem!r} cannot name a method. Use letters, digits and underscores, such as my_method."
        )
    if file.stem in method_loaders():
        raise FsbenchError(f"There is a method called {file.stem} already. Choose another name.")
    class_name = "".join(word[:1].upper() + word[1:] for word in re.split("[_-]", file.stem))
    if class_name in ("None", "True", "False", "Tensor"):
        class_name += "Method"
    try:
        with file.open("x", encoding="utf-8") as opened:
            opened.write(TEMPLATE.format(class_name=class_name))
    except FileExistsError as error:
        raise FsbenchError(f"{file} already exists. Choose another name.") from error
    return file
