"""The master model, and the disposable views of it that episodes adapt."""

import copy
from collections.abc import Iterable
from types import MethodType
from typing import Any, TypeVar

import torch
from torch import nn

from fsbench.backbones.backbone import Backbone
from fsbench.backbones.frozen_linear import FrozenLinear
from fsbench.backbones.runtime import Runtime

Module = TypeVar("Module", bound=nn.Module)


def frozen_copy(model: Module, runtime: Runtime) -> Module:
    """A frozen fp32 copy of `model` in eval mode, on the runtime's device and with its fast paths."""
    master = view(model).requires_grad_(False).eval()
    for module in master.modules():
        for name, parameter in module.named_parameters(recurse=False):
            layout = torch.channels_last if runtime.tuned and parameter.ndim == 4 else torch.preserve_format
            moved = parameter.to(runtime.device, torch.float32, copy=True, memory_format=layout)
            setattr(module, name, nn.Parameter(moved, requires_grad=False))
        for name, buffer in module.named_buffers(recurse=False):
            setattr(module, name, buffer.to(runtime.device, torch.float32 if buffer.is_floating_point() else None))
    for backbone in master.modules():
        if isinstance(backbone, Backbone):
            backbone.runtime = runtime
            for layer in backbone.modules():
                if runtime.tuned and type(layer) is nn.Linear:
                    FrozenLinear.convert(layer, runtime.dtype)
    return master


def view(model: Module, share_backbone: bool = False) -> Module:
    """A copy of `model` that shares only its weights' memory. Modules can be replaced in it, hooked or unfrozen.

    `share_backbone` leaves the backbone itself uncopied, for methods that only use its features.
    """
    copies: dict[int, Any] = {}

    def duplicate(item: Any) -> Any:
        if id(item) in copies:
            return copies[id(item)]
        if isinstance(item, nn.Parameter):
            twin: Any = nn.Parameter(item.detach(), item.requires_grad)
        elif isinstance(item, torch.Tensor):
            twin = item.clone()
        elif isinstance(item, nn.Module) and "_orig_mod" in item._modules:  # compiled code would call the original
            twin = duplicate(item._orig_mod)
        elif isinstance(item, nn.Module) and not (share_backbone and isinstance(item, Backbone)):
            twin = copies[id(item)] = object.__new__(type(item))
            vars(twin).update((name, duplicate(value)) for name, value in vars(item).items())
            vars(twin).pop("_compiled_call_impl", None)
        elif isinstance(item, MethodType):
            twin = MethodType(item.__func__, duplicate(item.__self__))
        elif isinstance(item, dict):
            twin = copy.copy(item)
            twin.update((name, duplicate(value)) for name, value in item.items())
        elif type(item) in (list, set):
            twin = type(item)(map(duplicate, item))
        else:
            return item
        copies[id(item)] = twin
        return twin

    return duplicate(model)


def unfreeze(modules: nn.Module | Iterable[nn.Module], recurse: bool = True) -> list[nn.Parameter]:
    """Give part of an episode's view its own trainable fp32 weights, and return them for an optimiser."""
    trainable = []
    given = nn.ModuleList([modules] if isinstance(modules, nn.Module) else modules)
    for module in given.modules() if recurse else given:
        for name, frozen in module.named_parameters(recurse=False):
            trainable.append(nn.Parameter(frozen.detach().clone()))
            setattr(module, name, trainable[-1])
    return trainable
