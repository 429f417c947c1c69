"""Linear layers whose weights are converted once, since they never change.

With AVX-512 they are also packed for oneDNN, which is twice as fast in fp32 as torch's default BLAS on AMD processors.
With AVX2 alone the default is the faster.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Converted:
    """One layer's converted weights. All views of the layer share them."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        self.weight = layer.weight.detach().to(dtype)
        self.bias = None if layer.bias is None else layer.bias.detach().to(dtype)
        self.packs = self.weight.is_cpu and _onednn_supports(dtype)

    @cached_property
    def packed(self) -> Tensor:
        return _pack(self.weight)

    @cached_property
    def packed_transpose(self) -> Tensor:
        return _pack(self.weight.T.contiguous())

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        return _PackedProduct.apply(x, self) if self.packs else F.linear(x, self.weight, self.bias)


class FrozenLinear(nn.Linear):
    """Behaves as the nn.Linear that it was as soon as its parameters are replaced or need gradients."""

    converted: _Converted
    stamp: object

    @classmethod
    def convert(cls, layer: Any, dtype: torch.dtype) -> None:
        layer.__class__ = cls
        layer.converted = _Converted(layer, dtype)
        layer.stamp = layer._stamp()

    def forward(self, input: Tensor) -> Tensor:
        return self.converted(input) if self._stamp() == self.stamp else super().forward(input)

    def _stamp(self) -> object:
        return [(each.untyped_storage(), each.requires_grad) for each in self._parameters.values() if each is not None]


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: _Converted) -> Tensor:
        ctx.layer = layer
        return _product(x, layer.packed, layer.bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(gradient, ctx.layer.packed_transpose, None), None


def _onednn_supports(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"):
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _pack(weight: Tensor) -> Tensor:
    typical_rows = 1024
    return torch.ops.mkldnn._reorder_linear_weight(weight, typical_rows)


def _product(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
