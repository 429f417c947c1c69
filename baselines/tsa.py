"""Li, Liu and Bilen, "Cross-domain Few-shot Learning with Task-specific Adapters", CVPR 2022."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import nn

import fsbench


@dataclass(frozen=True)
class TSA(fsbench.ImageMethod):
    """Task-specific adapters: a 1×1 convolution beside each 3×3 one of a ResNet, and a linear map φ."""

    lr: NonNegativeFloat = 1.0
    """For φ; the adapters learn at half this rate. The authors use 0.1 on domains seen in training."""
    steps: NonNegativeInt = 40

    def build(self, backbone: fsbench.Backbone) -> fsbench.Backbone:
        if not block_convolutions(backbone):
            raise fsbench.FsbenchError(
                f"tsa needs 3×3 convolutions in residual blocks, and a {type(backbone.net).__name__} has none. "
                "Use a ResNet, such as --backbone resnet18."
            )
        return backbone

    def adapt(self, model: fsbench.Backbone, support: fsbench.Support) -> fsbench.Classifier:
        adapters = []
        for name, conv in block_convolutions(model).items():
            adapter = nn.Conv2d(conv.in_channels, conv.out_channels, 1, conv.stride[0], bias=False)
            adapter.weight = nn.Parameter(1e-4 * torch.eye(conv.out_channels, conv.in_channels)[:, :, None, None])
            adapters += fsbench.attach(model, name, adapter, parallel=True)
        phi = fsbench.identity_map(model.dim, support.device)
        groups = [{"params": phi.parameters(), "lr": self.lr}, {"params": adapters, "lr": self.lr / 2}]
        return fsbench.fit_centroids(
            lambda images: phi(model(images)), support, torch.optim.Adadelta(groups), self.steps
        )


def block_convolutions(model: nn.Module) -> dict[str, nn.Conv2d]:
    """The size-keeping 3×3 convolutions inside the network's blocks, by name."""
    return {
        name: layer
        for path, block in model.named_modules()
        if type(block).__name__.endswith(("Block", "Bottleneck"))
        for name, layer in block.named_modules(prefix=path)
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3) and layer.padding == layer.dilation
    }
