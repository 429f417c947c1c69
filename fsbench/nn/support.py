"""What a method gets for one episode, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

Classifier = Callable[[Tensor], Tensor]
"""Maps queries [Q, ...] to logits [Q, ways]. If it has an `embed` attribute, plots use that as its embedding."""


@dataclass(frozen=True)
class Support:
    """An episode's labelled images. For a `batched` method, both tensors have a leading episode dimension."""

    inputs: Tensor
    """[S, ...]: what `encode` made of each image, or for an image method the normalised images [S, 3, D, D]."""
    labels: Tensor
    """[S], in 0..ways-1. Classes can have different numbers of shots."""
    ways: int
    seeds: tuple[int, ...] = (0,)

    @property
    def device(self) -> torch.device:
        return self.inputs.device

    def draw(self, sample: Callable[[torch.Generator], Tensor]) -> Tensor:
        """A random tensor from each episode's own CPU generator, on the device and stacked like `labels`."""
        drawn = torch.stack([sample(generator) for generator in self._generators]).to(self.device)
        return drawn if self.labels.ndim > 1 else drawn[0]

    def minibatches(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The inputs and labels of one shuffled pass."""
        order = self.draw(lambda generator: torch.randperm(self.labels.shape[-1], generator=generator))
        axis = order.ndim - 1
        index = (torch.arange(len(order), device=self.device)[:, None], order) if axis else (order,)
        return zip(self.inputs[index].split(size, axis), self.labels[index].split(size, axis), strict=True)

    @cached_property
    def _generators(self) -> list[torch.Generator]:
        return [torch.Generator().manual_seed(seed ^ 0x9E3779B9) for seed in self.seeds]  # not the global stream again
