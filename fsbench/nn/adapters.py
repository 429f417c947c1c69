"""Small trainable modules, and how they join an episode's view of the model."""

import torch
from torch import Tensor, nn


class Adapted(nn.Module):
    def __init__(self, layer: nn.Module, adapter: nn.Module, parallel: bool) -> None:
        super().__init__()
        self.layer, self.adapter, self.parallel = layer, adapter, parallel

    def forward(self, x: Tensor, *args: object, **kwargs: object) -> Tensor:
        y = self.layer(x, *args, **kwargs)
        return y + self.adapter(x if self.parallel else y)


def attach(parent: nn.Module, name: str, adapter: nn.Module, *, parallel: bool = False) -> list[nn.Parameter]:
    """Add `adapter`'s output to that of `parent`'s layer `name`, and return its parameters.

    The adapter reads the layer's output, or with `parallel` its input. Make it on the CPU, so that it starts from the
    same random weights on every device.
    """
    adapter.to(next(parent.parameters()).device)
    parent.set_submodule(name, Adapted(parent.get_submodule(name), adapter, parallel))
    return list(adapter.parameters())


class Offset(nn.Module):
    """One vector for every token, starting at zero."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.offset = nn.Parameter(torch.zeros(dim))

    def forward(self, x: Tensor) -> Tensor:
        return self.offset


def identity_map(dim: int, device: torch.device) -> nn.Linear:
    """The d×d map φ on features, starting as the identity."""
    phi = nn.Linear(dim, dim, bias=False, device="meta")
    phi.weight = nn.Parameter(torch.eye(dim, device=device))
    return phi
