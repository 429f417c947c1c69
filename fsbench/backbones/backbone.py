"""The backbone as methods see it: images in, fp32 features out."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fsbench.backbones.runtime import Runtime
from fsbench.errors import FsbenchError


class Backbone(nn.Module):
    """Wraps `net`, and takes care of precision and chunking.

    `net` is a timm model, or any module that maps images to features. `pool="mean"` replaces its own pooling with the
    mean of its feature map.
    """

    def __init__(self, net: nn.Module, image_size: int, pool: str = "default") -> None:
        super().__init__()
        self.net = net
        self.image_size = image_size
        self.pool = pool
        self.runtime = Runtime()

    def forward(self, images: Tensor) -> Tensor:
        """[B, 3, D, D] → [B, dim]"""
        return self.chunked(self._features, images)

    def feature_map(self, images: Tensor) -> Tensor:
        """[B, 3, D, D] → [B, channels, H, W]: a ViT's patch tokens or a CNN's last map."""
        return self.chunked(lambda chunk: self._as_map(self._timm("forward_features")(chunk)), images)

    def features_and_map(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Both of the above from one unchunked pass, for training."""
        with self.runtime.autocast():
            raw = self._timm("forward_features")(images)
            grid = self._as_map(raw)
            pooled = grid.mean((2, 3)) if self.pool == "mean" else self._timm("forward_head")(raw, pre_logits=True)
        return pooled.float(), grid.float()

    @property
    def dim(self) -> int:
        """The width of the features. timm's models declare it; others are tried on a blank image."""
        pooled = self.pool == "default" and getattr(self.net, "head_hidden_size", None)
        if declared := pooled or getattr(self.net, "num_features", None):
            return int(declared)
        return self(torch.zeros(1, 3, self.image_size, self.image_size, device=self.runtime.device)).shape[1]

    @property
    def channels(self) -> int:
        """The width of the feature map."""
        return int(getattr(self.net, "num_features", None) or self.dim)

    def chunked(self, function: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        """`function(batch)` in the runtime's precision, for a function that treats each image on its own.

        Chunks whose activations would not fit in memory are run again in the backward pass. The gradient is exact.
        """

        def run(chunk: Tensor) -> Tensor:
            with self.runtime.autocast():
                return function(chunk).float()

        size = max(1, self.runtime.chunk_pixels // self.image_size**2)
        if self.training or len(batch) <= size:  # in training, batch normalisation needs the whole batch
            return run(batch)
        first, *others = batch.tensor_split(math.ceil(len(batch) / size))
        saved = 0

        def measure(tensor: Tensor) -> Tensor:
            nonlocal saved
            saved += tensor.numel() * tensor.element_size()
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(measure, lambda tensor: tensor):
            outputs = [run(first)]
        room = self.runtime.activation_bytes
        if (1 + len(others)) * saved > room:
            room //= 2  # the rest is for the chunk that is being run again, and the gaps that this leaves in the heap
        for held, chunk in enumerate(others, start=2):
            fits = held * saved <= room
            outputs.append(
                run(chunk) if fits else checkpoint(run, chunk, use_reentrant=False, preserve_rng_state=False)
            )
        return torch.cat(outputs)

    def _features(self, images: Tensor) -> Tensor:
        if self.pool == "mean":
            return self._as_map(self._timm("forward_features")(images)).mean((2, 3))
        features = self.net(images)
        if not isinstance(features, Tensor) or features.ndim < 2:
            raise FsbenchError(
                "The backbone must return one tensor of features, [images, width]. Wrap it so that it does."
            )
        return features.flatten(1)

    def _timm(self, name: str) -> Callable[..., Tensor]:
        if not hasattr(self.net, name):
            raise FsbenchError(f"This method needs a feature map, so the backbone needs a `{name}` like timm's models.")
        return getattr(self.net, name)

    def _as_map(self, raw: Tensor) -> Tensor:
        if raw.ndim == 3:
            patches = raw[:, getattr(self.net, "num_prefix_tokens", 0) :]
            return patches.mT.unflatten(2, (math.isqrt(patches.shape[1]), -1))
        return raw.permute(0, 3, 1, 2) if getattr(self.net, "output_fmt", None) == "NHWC" else raw
