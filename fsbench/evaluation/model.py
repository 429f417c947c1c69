"""A method's model, built around a backbone."""

import os
import shlex

from torch import nn

from fsbench.backbones import Runtime, Weights, frozen_copy, load_parts, view
from fsbench.backbones.runtime import seeded
from fsbench.errors import FsbenchError
from fsbench.method import Method, method_name
from fsbench.plugins import method_loaders


def build_model(method: Method, weights: Weights, runtime: Runtime, *, trained: bool = True) -> nn.Module:
    """The frozen master model. Unless `trained` is off, it must have all the training that the method needs."""
    return frozen_copy(assemble(method, weights, trained=trained), runtime)


def assemble(method: Method, weights: Weights, *, trained: bool = True) -> nn.Module:
    if trained:
        require_stages(method, weights.config.stages, weights.config.architecture)
    with seeded(0):
        model = method.build(view(weights.backbone))
    if not isinstance(model, nn.Module):
        raise FsbenchError(f"{method_name(method)}'s build must return a module, such as the backbone.")
    if trained:
        try:
            load_parts(model, {name: model.get_parameter(name) for name in method.optional_parts} | weights.parts)
        except FsbenchError as error:
            raise FsbenchError(f"{error} {_how_to_train(method, weights.config.architecture)}") from error
    return model


def require_stages(method: Method, stages: list[str], backbone: str) -> None:
    if missing := [stage for stage in method.needs_stages if stage not in stages]:
        raise FsbenchError(
            f"{method_name(method)} must be trained first: these weights lack its stage {' and '.join(missing)}. "
            + _how_to_train(method, backbone)
        )


def _how_to_train(method: Method, backbone: str) -> str:
    name = address = method_name(method)
    if method.source and name not in method_loaders():
        address = shlex.quote(os.path.relpath(method.source.files[0]))
    return (
        "Run this, with your data set:\n"
        f"  fsbench train --method {address} --backbone {backbone} --dataset cifar_fs --out runs/{name}\n"
        f"and pass --checkpoint runs/{name}."
    )
