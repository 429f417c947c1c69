"""A convolution beside every layer of a transformer: T(z) becomes T(z) + Conv(z)."""

import math
from typing import Any

from timm.models import nest, swin_transformer, visformer, vision_transformer
from torch import Tensor, nn
from torch.nn import functional as F

from fsbench.errors import FsbenchError

LAYERS = (nest.TransformerLayer, swin_transformer.SwinTransformerBlock, visformer.Block, vision_transformer.Block)


class WithConvBranch(nn.Module):
    """The branch is depthwise 3×3, batch normalisation, GELU and 1×1, on the grid of tokens."""

    def __init__(self, layer: Any, prefix_tokens: int) -> None:
        super().__init__()
        dim = len(layer.norm2.weight)
        self.layer, self.prefix_tokens = layer, prefix_tokens
        self.branch = nn.Sequential(
            nn.Conv2d(dim, dim, 3, padding=1, groups=dim, bias=False),
            nn.BatchNorm2d(dim),
            nn.GELU(),
            nn.Conv2d(dim, dim, 1),
        )

    def forward(self, z: Tensor) -> Tensor:
        return self.layer(z) + self._convolve(z)

    def _convolve(self, z: Tensor) -> Tensor:
        if isinstance(self.layer, visformer.Block):  # [B, d, H, W]
            return self.branch(z)
        if isinstance(self.layer, swin_transformer.SwinTransformerBlock):  # [B, H, W, d]
            return self._on_grid(z)
        if isinstance(self.layer, nest.TransformerLayer):  # [B, blocks, tokens a block, d]
            side = math.isqrt(z.shape[2])
            return nest.blockify(self._on_grid(nest.deblockify(z, side)), side)
        patches = z[:, self.prefix_tokens :]  # [B, tokens, d]
        grid = patches.unflatten(1, (math.isqrt(patches.shape[1]), -1))
        return F.pad(self._on_grid(grid).flatten(1, 2), (0, 0, self.prefix_tokens, 0))

    def _on_grid(self, grid: Tensor) -> Tensor:
        return self.branch(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def add_conv_branches(net: nn.Module) -> None:
    """Give every transformer layer of `net` its branch, unless they have them."""
    if any(isinstance(module, WithConvBranch) for module in net.modules()):
        return
    layers = {name: module for name, module in net.named_modules() if isinstance(module, LAYERS)}
    if not layers:
        raise FsbenchError(
            f"Convolutional branches need a transformer, not a {type(net).__name__}. Try --backbone nest."
        )
    for name, layer in layers.items():
        net.set_submodule(name, WithConvBranch(layer, getattr(net, "num_prefix_tokens", 0)))
